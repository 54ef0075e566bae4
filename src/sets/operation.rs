//! The operations, each as a choice of the parts.

use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::key_counter::KeyCounter;
use super::keys::{Key, Parser};
use super::numbers::Numbers;
use super::printer::{Output, Printer};
use super::results::{self, Listing};
use super::scan::{Flow, Scan};
use super::select::{Select, Side};
use super::threads::{lock, unlock};
use super::{Error, Input, Keys, Options, Progress};

/// What to print, a key a line.
#[non_exhaustive]
pub enum Operation {
    /// The distinct keys.
    Uniq(Vec<Input>),
    /// The keys that occur more than once.
    Dups(Vec<Input>),
    /// The keys that occur exactly once.
    Once(Vec<Input>),
    /// `COUNT<tab>KEY`, most frequent first, ties by key.
    Count(Vec<Input>),
    /// The first so many lines of [`Self::Count`].
    Top(usize, Vec<Input>),
    /// The distinct keys of the first input that are in the second.
    Intersect(Input, Input),
    /// The distinct keys of the first input that are not in the second.
    Subtract(Input, Input),
}

/// Writes the result of `operation` to `out`, but nothing until every input has been read.
pub fn run(
    operation: Operation,
    options: &Options,
    progress: &Progress,
    out: &mut (dyn Write + Send),
) -> Result<(), Error> {
    let keys = |select| Listing { select, counts: false, limit: None };
    let counts = |limit| Listing { select: Select::All, counts: true, limit };
    let (listing, mut first, mut second) = match operation {
        Operation::Uniq(inputs) => (keys(Select::All), inputs, None),
        Operation::Dups(inputs) => (keys(Select::Repeated), inputs, None),
        Operation::Once(inputs) => (keys(Select::Single), inputs, None),
        Operation::Count(inputs) => (counts(None), inputs, None),
        Operation::Top(limit, inputs) => (counts(Some(limit)), inputs, None),
        Operation::Subtract(a, b) => (keys(Select::NotInSecond), vec![a], Some(b)),
        Operation::Intersect(a, b) => {
            // Only the first side has to be kept whole.
            let b_is_smaller = a.bytes.unwrap_or(u64::MAX) > b.bytes.unwrap_or(u64::MAX);
            let (a, b) = if b_is_smaller && !options.keep_order { (b, a) } else { (a, b) };
            (keys(Select::InSecond), vec![a], Some(b))
        }
    };
    let options = &options.less_window(first.iter_mut().chain(&mut second))?;
    // A bitmap knows neither counts nor positions.
    let numbers_apart = !listing.counts && !options.keep_order;
    let for_numbers = match options.keys {
        Keys::Int if numbers_apart => options.memory,
        Keys::Ip if numbers_apart => options.memory - options.memory / 32,
        _ => 0,
    };
    let numbers = Mutex::new(Numbers::new(options, progress, listing.select, for_numbers));
    let mut key_counter = KeyCounter::new(options, progress, options.memory - for_numbers);
    let read = |side, inputs, key_counter: &KeyCounter| {
        Scan { options, progress, numbers_apart }.run(inputs, &|batch| {
            let added = lock(&numbers).add(side, &batch.numbers);
            match added.and_then(|()| key_counter.add_batch(side, batch)) {
                Ok(()) => Flow::Continue(()),
                failed => Flow::Break(failed),
            }
        })
    };
    if second.is_some() {
        key_counter.expect_second();
    }
    read(Side::First, first, &key_counter)?;
    if let Some(second) = second {
        key_counter.start_second()?;
        read(Side::Second, vec![second], &key_counter)?;
    }

    let output = Output { options, progress, out: Mutex::new(out) };
    let mut printer = Printer::new(&output);
    unlock(numbers).for_each(&mut |number| printer.number(number))?;
    printer.flush()?;
    results::print(key_counter.into_partitions()?, listing, &output)
}

/// Whether each of `keys` occurs in `input`. Reading stops once all have been found.
pub fn contains(
    mut input: Input,
    keys: &[&[u8]],
    options: &Options,
    progress: &Progress,
) -> Result<Vec<bool>, Error> {
    let mut parser = Parser::new(options.keys);
    let mut parse = |(number, text): (usize, &&[u8])| match parser.parse(text) {
        Ok(Key::Bytes(key)) => Ok(key.to_vec()),
        Ok(Key::Number(number)) => Ok(number.to_be_bytes().to_vec()),
        Err(cause) => Err(Error::InvalidQuery { number, cause }),
    };
    let keys = (1..).zip(keys).map(&mut parse).collect::<Result<Vec<_>, _>>()?;
    let found: foldhash::HashMap<_, _> =
        keys.iter().map(|key| (&key[..], AtomicBool::new(false))).collect();
    let options = &options.less_window([&mut input])?;
    let missing = AtomicUsize::new(found.len());
    Scan { options, progress, numbers_apart: false }.run(vec![input], &|batch| {
        for is_found in batch.keys().filter_map(|(_, key)| found.get(key)) {
            if !is_found.load(Relaxed) && !is_found.swap(true, Relaxed) {
                missing.fetch_sub(1, Relaxed);
            }
        }
        if missing.load(Relaxed) == 0 { Flow::Break(Ok(())) } else { Flow::Continue(()) }
    })?;
    Ok(keys.iter().map(|key| found[&key[..]].load(Relaxed)).collect())
}
