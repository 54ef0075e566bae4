//! Reading, comparing and changing what is on disk.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::{GzEncoder, MultiGzDecoder};

pub fn read_all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    read_all(GzEncoder::new(bytes.as_ref(), flate2::Compression::fast()))
}

/// Every file below `path`, in order.
pub fn files_below(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.to_owned()] };
    let mut files: Vec<_> = entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect();
    files.sort();
    files
}

/// What the files below `path` hold, decompressed.
pub fn text_below(path: &Path) -> String {
    let unpack = |path: &PathBuf| {
        let bytes = fs::read(path).unwrap();
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("gz") => read_all(MultiGzDecoder::new(&bytes[..])),
            Some("zst") => zstd::decode_all(&bytes[..]).unwrap(),
            _ => bytes,
        }
    };
    let contents: Vec<Vec<u8>> = files_below(path).iter().map(unpack).collect();
    String::from_utf8_lossy(&contents.concat()).into_owned()
}

/// Changes a file's bytes. A missing file counts as empty.
pub fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap_or_default();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// The bytes of every file below a directory, by its path in there.
#[derive(Clone, PartialEq, Eq)]
pub struct Snapshot(pub BTreeMap<String, Vec<u8>>);

impl Snapshot {
    pub fn of(dir: &Path) -> Self {
        let read = |path: PathBuf| {
            (path.strip_prefix(dir).unwrap().display().to_string(), fs::read(&path).unwrap())
        };
        Self(files_below(dir).into_iter().map(read).collect())
    }

    /// A directory of `tests/fixtures`.
    pub fn fixture(name: &str) -> Self {
        Self::of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name))
    }

    /// Makes `dir` hold these files and no others.
    pub fn restore(&self, dir: &Path) {
        _ = fs::remove_dir_all(dir);
        for (name, bytes) in &self.0 {
            fs::create_dir_all(dir.join(name).parent().unwrap()).unwrap();
            fs::write(dir.join(name), bytes).unwrap();
        }
    }
}
