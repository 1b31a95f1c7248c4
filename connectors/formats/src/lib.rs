//! Decoders for the files that loggers, radios and labs write.
