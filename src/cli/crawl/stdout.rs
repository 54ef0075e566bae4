//! `--stdout`: each record, once it is committed. A slow reader slows the crawl.

use std::io;
use std::sync::mpsc::{Receiver, channel};

use crate::cli::exit::Failure;
use crate::cli::stored::write_json_line;
use crate::crawl::Crawl;

pub(super) struct Pipe(Receiver<io::Error>);

/// The first write that fails stops the crawl.
pub(super) fn attach(crawl: &mut Crawl) -> Pipe {
    let (handle, (failed, failure)) = (crawl.handle(), channel());
    let mut failed = Some(failed);
    crawl.on_page(move |page| {
        let Some(sender) = &failed else { return };
        // Stdout passes each whole line on at once.
        if let Err(error) = write_json_line(&mut io::stdout().lock(), &page) {
            if error.kind() == io::ErrorKind::BrokenPipe {
                tracing::info!("Stdout was closed; stopping and saving");
            }
            handle.stop();
            _ = sender.send(error);
            failed = None;
        }
    });
    Pipe(failure)
}

impl Pipe {
    /// Why the records stopped, if they did.
    pub fn finish(self) -> Result<(), Failure> {
        match self.0.try_recv() {
            Ok(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Failure::ClosedPipe),
            Ok(error) => Err(Failure::Failed(format!("cannot write to stdout: {error}"))),
            Err(_) => Ok(()),
        }
    }
}
