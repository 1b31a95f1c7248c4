//! Field boundaries and scenes, through GDAL.
