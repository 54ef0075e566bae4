//! Hands the program each record once it is committed, by reading it back.

use std::sync::{Arc, Mutex, PoisonError};

use super::checkpoint::CommitListener;
use crate::layout::Manifest;
use crate::output::{OutputMark, Page, PageFiles};
use crate::store::Afterwards;

pub type PageSink = Box<dyn FnMut(Page) + Send>;

#[derive(Clone)]
pub struct PageDelivery {
    files: PageFiles,
    sinks: Arc<Mutex<Vec<PageSink>>>,
}

impl PageDelivery {
    pub fn new(files: PageFiles, sinks: Vec<PageSink>) -> Self {
        Self { files, sinks: Arc::new(Mutex::new(sinks)) }
    }
}

impl CommitListener for PageDelivery {
    fn prepare(&mut self, before: &OutputMark, manifest: &Manifest) -> Afterwards {
        let Self { files, sinks } = self.clone();
        let new = before.end(files.kind())..manifest.outputs.end(files.kind());
        Box::new(move || {
            let mut sinks = sinks.lock().unwrap_or_else(PoisonError::into_inner);
            files.for_each_line(new, |line| {
                for sink in sinks.iter_mut() {
                    sink(serde_json::from_slice(line).map_err(|error| files.damaged(error))?);
                }
                Ok(true)
            })
        })
    }
}
