//! Takes the window of a zstd input made with `--long` out of an operation's memory.

use super::{Error, Input, Options};
use crate::lines::USUAL_WINDOW;

/// What a window must leave for tables and sorting.
const LEAST_MEMORY: u64 = 8 << 20;

impl Options {
    /// These options, less the largest window among `inputs`, which are read one at a time.
    pub(super) fn less_window<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a mut Input>,
    ) -> Result<Self, Error> {
        let mut memory = self.memory;
        for (index, input) in inputs.into_iter().enumerate() {
            // To open a later stream early could block the program that writes the first.
            if index == 0 {
                input.open_now().map_err(Error::Read)?;
            }
            let Some((name, window)) = &input.window else { continue };
            let extra = window - USUAL_WINDOW;
            if let Some(missing @ 1..) = (extra + LEAST_MEMORY).checked_sub(self.memory) {
                let (input, window) = (name.clone(), *window);
                return Err(Error::WindowTooLarge { input, window, missing });
            }
            memory = memory.min(self.memory - extra);
        }
        Ok(Self { memory, ..self.clone() })
    }
}
