use std::io;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::temp_file::TempFile;
use crate::disk::PinnedPath;
use crate::store::{Error, OnPath};

/// Where a [`RecordFile`] has a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Pod, Zeroable)]
#[repr(C)]
pub struct RecordId {
    offset: u64,
    length: u64,
}

/// Values that wait on disk, each read back by itself.
#[derive(Debug)]
pub struct RecordFile<T> {
    file: TempFile,
    values: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> RecordFile<T> {
    pub fn new(dir: Arc<PinnedPath>) -> Self {
        Self { file: TempFile::new(dir), values: PhantomData }
    }

    pub fn put(&self, value: &T) -> Result<RecordId, Error> {
        let bytes = postcard::to_stdvec(value).expect("it is plain data");
        Ok(RecordId { offset: self.file.append(&bytes)?, length: bytes.len() as u64 })
    }

    pub fn get(&self, id: RecordId) -> Result<T, Error> {
        let mut bytes = vec![0; id.length as usize];
        self.file.read_at(id.offset, &mut bytes)?;
        let value = postcard::from_bytes(&bytes).map_err(io::Error::other);
        value.on("read a temporary file in", self.file.dir())
    }
}
