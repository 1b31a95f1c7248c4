//! Telling a file that has only grown from one that was edited, without reading all of it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;

use soilflow_records::Digest;

/// How many bytes at each end of a prefix are compared.
const EDGE_BYTES: u64 = 4096;

/// The start of a file, as far as it has been read.
#[derive(Clone)]
pub struct Prefix {
    hasher: blake3::Hasher,
    /// The file's device and inode.
    identity: (u64, u64),
    head: Vec<u8>,
    tail: Vec<u8>,
}

/// At most `length` bytes from `start` on.
pub fn read_part(mut file: &File, start: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let expected = length.min(file.metadata()?.len().saturating_sub(start));
    bytes.try_reserve_exact(usize::try_from(expected).unwrap_or(usize::MAX))?;
    file.seek(SeekFrom::Start(start))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Prefix {
    /// Reads a file's first `length` bytes, or all of it if it is shorter.
    pub fn read(mut file: &File, length: u64) -> io::Result<Prefix> {
        let (metadata, mut hasher) = (file.metadata()?, blake3::Hasher::new());
        file.rewind()?;
        hasher.update_reader(file.take(length))?;
        let edge = EDGE_BYTES.min(hasher.count());
        Ok(Prefix {
            identity: (metadata.dev(), metadata.ino()),
            head: read_part(file, 0, edge)?,
            tail: read_part(file, hasher.count() - edge, edge)?,
            hasher,
        })
    }

    /// Its length in bytes.
    pub fn length(&self) -> u64 {
        self.hasher.count()
    }

    /// The hash of all its bytes.
    pub fn digest(&self) -> Digest {
        self.hasher.finalize().into()
    }

    /// Takes in the bytes that follow it.
    pub fn extend(&mut self, bytes: &[u8]) {
        let edge = EDGE_BYTES as usize;
        self.hasher.update(bytes);
        self.head.extend(bytes.iter().take(edge - self.head.len()));
        self.tail.extend(&bytes[bytes.len().saturating_sub(edge)..]);
        self.tail.drain(..self.tail.len().saturating_sub(edge));
    }

    /// Whether this is the same file, longer, and unchanged at both ends of the prefix.
    ///
    /// That rules out every edit but one in place that keeps the length of what it replaces.
    pub fn seems_to_start(&self, file: &File) -> io::Result<bool> {
        let (metadata, edge) = (file.metadata()?, self.tail.len() as u64);
        Ok((metadata.dev(), metadata.ino()) == self.identity
            && metadata.len() > self.length()
            && read_part(file, 0, self.head.len() as u64)? == self.head
            && read_part(file, self.length().saturating_sub(edge), edge)? == self.tail)
    }
}
