//! Prints a stored map model as JSON, so that the benchmark can hand it to its peer.

use std::error::Error;

use soilflow_map_model::MapModel;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the model's file in data/blobs")?;
    println!("{}", serde_json::to_string(&MapModel::from_bytes(&std::fs::read(path)?)?)?);
    Ok(())
}
