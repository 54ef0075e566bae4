use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};

/// What a file is opened for.
#[derive(Clone, Copy, Debug)]
pub enum Open {
    Read,
    /// Reading and writing a file that exists.
    Update,
    /// The same, and a missing file is created.
    Create,
    /// The same, and a file that exists is an error.
    CreateNew,
}

/// A path below an open directory. It leads to the same place after that directory is renamed, and
/// never into another that has taken its name.
///
/// One made with `From` is an ordinary path until it is [pinned](Self::pin).
#[derive(Clone, Debug)]
pub struct PinnedPath {
    root: Option<Arc<File>>,
    relative: PathBuf,
    shown: PathBuf,
}

impl<P: AsRef<Path> + ?Sized> From<&P> for PinnedPath {
    fn from(path: &P) -> Self {
        let shown = path.as_ref().to_owned();
        Self { root: None, relative: Path::new(".").join(&shown), shown }
    }
}

impl PinnedPath {
    /// Opens this directory as the root of the paths that are joined to it.
    pub fn pin(&self) -> io::Result<Self> {
        let root = Some(Arc::new(self.open(Open::Read)?));
        Ok(Self { root, relative: ".".into(), shown: self.shown.clone() })
    }

    /// The path as it was named, for messages.
    pub fn shown(&self) -> &Path {
        &self.shown
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        let (relative, shown) = (self.relative.join(&name), self.shown.join(&name));
        Self { root: self.root.clone(), relative, shown }
    }

    pub fn with_added_extension(&self, extension: &str) -> Self {
        let [relative, shown] =
            [&self.relative, &self.shown].map(|path| path.with_added_extension(extension));
        Self { root: self.root.clone(), relative, shown }
    }

    /// The directory that holds it.
    pub fn parent(&self) -> Self {
        let [relative, shown] = [&self.relative, &self.shown].map(|path| match path.file_name() {
            Some(_) => path.with_file_name("."),
            None => path.join(".."),
        });
        let (relative, shown) = (relative.components().collect(), shown.components().collect());
        Self { root: self.root.clone(), relative, shown }
    }

    fn root(&self) -> BorrowedFd<'_> {
        self.root.as_ref().map_or(fs::CWD, |root| root.as_fd())
    }

    pub fn open(&self, purpose: Open) -> io::Result<File> {
        let flags = match purpose {
            Open::Read => OFlags::RDONLY,
            Open::Update => OFlags::RDWR,
            Open::Create => OFlags::RDWR | OFlags::CREATE,
            Open::CreateNew => OFlags::RDWR | OFlags::CREATE | OFlags::EXCL,
        };
        self.open_with(flags, 0o666)
    }

    fn open_with(&self, flags: OFlags, mode: fs::RawMode) -> io::Result<File> {
        let (flags, mode) = (flags | OFlags::CLOEXEC, Mode::from_raw_mode(mode));
        Ok(fs::openat(self.root(), &self.relative, flags, mode)?.into())
    }

    /// A file in this directory that has no name and that only its owner can read.
    pub fn temp_file(&self) -> io::Result<File> {
        #[cfg(target_os = "linux")]
        if let Ok(file) = self.open_with(OFlags::RDWR | OFlags::TMPFILE, 0o600) {
            return Ok(file);
        }
        let path = self.join(format!(".bloomcrawl-{}", uuid::Uuid::new_v4()));
        let file = path.open_with(OFlags::RDWR | OFlags::CREATE | OFlags::EXCL, 0o600)?;
        path.remove().map(|()| file)
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(Open::Read)?.read_to_end(&mut bytes).map(|_| bytes)
    }

    fn stat(&self, flags: AtFlags) -> io::Result<Stat> {
        Ok(fs::statat(self.root(), &self.relative, flags)?)
    }

    pub fn exists(&self) -> bool {
        self.stat(AtFlags::empty()).is_ok()
    }

    pub fn is_dir(&self) -> bool {
        self.stat(AtFlags::empty()).is_ok_and(is_directory)
    }

    /// The length of the file, or 0 if there is none.
    pub fn len(&self) -> io::Result<u64> {
        match self.stat(AtFlags::empty()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
            found => Ok(found?.st_size as u64),
        }
    }

    /// Whether the path leads to this open file.
    pub fn leads_to(&self, file: &File) -> bool {
        let identity = |stat: Stat| (stat.st_dev, stat.st_ino);
        let named = self.stat(AtFlags::empty()).map(identity);
        named.is_ok_and(|named| fs::fstat(file).map(identity) == Ok(named))
    }

    /// The names in this directory.
    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let entries = fs::Dir::new(self.open(Open::Read)?)?;
        let names =
            entries.map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).into()));
        let mut names: Vec<OsString> = names.collect::<io::Result<_>>()?;
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    /// Makes a file's bytes, or a directory's names, durable.
    pub fn sync(&self) -> io::Result<()> {
        self.open(Open::Read)?.sync_all()
    }

    /// Creates this directory and its missing parents. If `durably`, they outlast a power loss.
    pub fn create_dir(&self, durably: bool) -> io::Result<()> {
        if self.is_dir() {
            return Ok(());
        }
        if self.relative.file_name().is_some() && !self.parent().exists() {
            self.parent().create_dir(durably)?;
        }
        match fs::mkdirat(self.root(), &self.relative, Mode::from_raw_mode(0o777)) {
            Err(error) if !self.is_dir() => Err(error.into()),
            _ if durably => self.parent().sync(),
            _ => Ok(()),
        }
    }

    pub fn rename_to(&self, target: &Self) -> io::Result<()> {
        Ok(fs::renameat(self.root(), &self.relative, target.root(), &target.relative)?)
    }

    /// Removes a file or a whole directory, if it is there. Links are not followed.
    pub fn remove(&self) -> io::Result<()> {
        let flags = match self.stat(AtFlags::SYMLINK_NOFOLLOW).map(is_directory) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Ok(true) => {
                self.names()?.iter().try_for_each(|name| self.join(name).remove())?;
                AtFlags::REMOVEDIR
            }
            _ => AtFlags::empty(),
        };
        Ok(fs::unlinkat(self.root(), &self.relative, flags)?)
    }
}

fn is_directory(stat: Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode) == FileType::Directory
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_change_follows_the_directory_when_it_is_renamed() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(|name| folder.path().join(name));
        PinnedPath::from(&old).create_dir(true).unwrap();
        let pinned = PinnedPath::from(&old).pin().unwrap();
        std::fs::rename(&old, &new).unwrap();
        std::fs::create_dir_all(old.join("a")).unwrap();

        let (draft, file) = (pinned.join("a/b/draft"), pinned.join("file"));
        draft.parent().create_dir(true).unwrap();
        let opened = draft.open(Open::CreateNew).unwrap();
        draft.rename_to(&file).unwrap();
        assert!(file.leads_to(&opened) && !draft.leads_to(&opened));
        pinned.join("a").remove().unwrap();
        pinned.temp_file().unwrap();

        let names = |dir: &PathBuf| PinnedPath::from(dir).names().unwrap();
        assert_eq!([names(&old), names(&new)], [["a"], ["file"]]);
        assert_eq!((file.shown(), file.parent().shown()), (&*old.join("file"), &*old));
    }
}
