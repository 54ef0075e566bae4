use super::kind::{Output, OutputKind, OutputMark};
use super::options::OutputOptions;
use super::{archive, links, pages};
use crate::layout::CrawlDir;
use crate::process::PageResult;
use crate::store::{Error, Unsynced};
use crate::urldb::JournalOffset;

/// Every output that a crawl can have.
pub const OUTPUTS: [&OutputKind; 4] =
    [&pages::PLAIN, &pages::COMPRESSED, &archive::WARC, &links::LINKS];

/// The outputs that stay on each node of a cluster. Each is a series of files.
pub fn local_outputs() -> impl Iterator<Item = &'static OutputKind> {
    OUTPUTS.into_iter().filter(|kind| kind.stream_id.is_none())
}

/// The outputs that a crawl was asked for.
pub struct Outputs(Vec<(&'static OutputKind, Box<dyn Output>)>);

impl Outputs {
    /// Opens the outputs in `dir`, and cuts them back to `mark`.
    pub fn open(dir: &CrawlDir, options: &OutputOptions, mark: &OutputMark) -> Result<Self, Error> {
        let wanted = OUTPUTS.into_iter().filter(|kind| (kind.is_wanted)(options));
        wanted
            .map(|kind| Ok((kind, (kind.open)(dir, mark.end(kind), options)?)))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// See [`Output::write`].
    pub fn write(&mut self, result: &PageResult, source: JournalOffset) -> Result<(), Error> {
        self.0.iter_mut().try_for_each(|(_, output)| output.write(result, source))
    }

    /// See [`Output::write_hop`].
    pub fn write_hop(&mut self, result: &PageResult) -> Result<(), Error> {
        self.0.iter_mut().try_for_each(|(_, output)| output.write_hop(result))
    }

    pub fn mark(&mut self, unsynced: &mut Unsynced) -> Result<OutputMark, Error> {
        let mut mark = OutputMark::default();
        for (kind, output) in &mut self.0 {
            mark.set(kind, output.mark(unsynced)?);
        }
        Ok(mark)
    }
}
