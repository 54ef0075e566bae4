//! The state machine. Each step sees a whole window, so only the place in a token, never part of
//! a name or delimiter, has to be remembered between chunks.

mod attributes;

use fearless_simd::{Level, Simd, dispatch};
use memchr::{memchr, memchr2};

use super::Handler;
use super::skip::skip;
use super::window::{WINDOW, Window, find, find_space_or, lower_case, starts_tag};
use attributes::InTag;

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    BetweenTags,
    Tag(InTag),
    Comment,
    BogusComment,
    Cdata,
    Text(&'static [u8]),
    Script(Escape),
    Plaintext,
}

/// In a script, `<!--` escapes the text, and `<script` after that hides the next `</script`.
#[derive(Clone, Copy, PartialEq)]
enum Escape {
    None,
    Single,
    Double,
}

#[derive(Default)]
pub struct Tokenizer {
    state: State,
    in_start_tag: bool,
    value_wanted: bool,
    /// The end of the last chunk, shorter than a window.
    held: Window,
    held_len: usize,
}

impl Tokenizer {
    pub fn push(&mut self, chunk: &[u8], handler: &mut impl Handler) {
        let mut joined = [0; 2 * WINDOW];
        let mut chunk = chunk;
        if self.held_len > 0 {
            let (held, added) = (self.held_len, chunk.len().min(WINDOW));
            joined[..WINDOW].copy_from_slice(&self.held);
            joined[held..held + added].copy_from_slice(&chunk[..added]);
            let used = self.run(&joined[..held + added], handler);
            chunk = match used.checked_sub(held) {
                Some(used) => &chunk[used..],
                None => &joined[used..held + added],
            };
        }
        let rest = &chunk[self.run(chunk, handler)..];
        self.held[..rest.len()].copy_from_slice(rest);
        self.held_len = rest.len();
    }

    /// Reads what is held back, as if white space followed.
    pub fn finish(&mut self, handler: &mut impl Handler) {
        self.push(&[b' '; WINDOW], handler);
    }

    /// Returns how many bytes were used; less than a window is left.
    fn run(&mut self, bytes: &[u8], handler: &mut impl Handler) -> usize {
        // Not `dispatch!`, which would compile the tokenizer for every generation of x86.
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = Level::new().as_avx2() {
            return simd.vectorize(
                #[inline(always)]
                || self.run_with(simd, bytes, handler),
            );
        }
        dispatch!(Level::baseline(), simd => self.run_with(simd, bytes, handler))
    }

    #[inline(always)]
    fn run_with(&mut self, simd: impl Simd, bytes: &[u8], handler: &mut impl Handler) -> usize {
        let mut at = 0;
        let mut skip_from = 0;
        while let Some(window) = bytes[at..].first_chunk::<WINDOW>() {
            let rest = &bytes[at..];
            match self.state {
                State::BetweenTags => at = self.markup(simd, bytes, at, &mut skip_from, handler),
                State::Tag(place) => at += self.tag(simd, place, rest, handler),
                State::Comment => at += self.comment(window, rest),
                State::BogusComment if window[0] == b'>' => at += self.enter(State::BetweenTags, 1),
                State::BogusComment => at += find(simd, rest, b'>'),
                State::Cdata if window.starts_with(b"]]>") => {
                    at += self.enter(State::BetweenTags, 3);
                }
                State::Cdata => {
                    let len = next(rest, b']');
                    handler.cdata(&rest[..len]);
                    at += len;
                }
                State::Text(name) if starts_tag(window, b"</", name) => {
                    at += self.open(simd, window, handler);
                }
                State::Text(_) => at += text(rest, next(rest, b'<'), handler),
                State::Script(escape) => at += self.script(simd, escape, window, rest, handler),
                State::Plaintext => at += text(rest, rest.len(), handler),
            }
        }
        at
    }

    /// Reads text and whole tags for as long as nothing else comes, and returns the new position.
    #[inline(always)]
    fn markup(
        &mut self,
        simd: impl Simd,
        bytes: &[u8],
        mut at: usize,
        skip_from: &mut usize,
        handler: &mut impl Handler,
    ) -> usize {
        while let State::BetweenTags = self.state {
            if at >= *skip_from
                && let Some(stops) = handler.stops()
            {
                let stretch = skip(simd, bytes, at, stops);
                (at, *skip_from) = (stretch.start, stretch.end + 1);
            }
            at += text(&bytes[at..], find(simd, &bytes[at..], b'<'), handler);
            let Some(window) = bytes[at..].first_chunk() else { break };
            at += self.open(simd, window, handler);
            if let State::Tag(place) = self.state {
                at += self.tag(simd, place, &bytes[at..], handler);
            }
        }
        at
    }

    #[inline(always)]
    fn enter(&mut self, state: State, used: usize) -> usize {
        self.state = state;
        used
    }

    /// Reads what a `<` opens.
    #[inline(always)]
    fn open(&mut self, simd: impl Simd, window: &Window, handler: &mut impl Handler) -> usize {
        let name_start = match window {
            [_, letter, ..] if letter.is_ascii_alphabetic() => 1,
            [_, b'/', letter, ..] if letter.is_ascii_alphabetic() => 2,
            [_, b'!' | b'?' | b'/', ..] => return self.declaration(window, handler),
            _ => return text(window, 1, handler),
        };
        let mut lower = lower_case(simd, window);
        let name_end = if name_start == 1 {
            find_space_or(simd, window, [b'/', b'>'])
        } else {
            lower[1] = b'<';
            find_space_or(simd, &lower, [b'/', b'>'])
        };
        // A long name is cut at the same length in a start tag and an end tag.
        let cut = name_end.min(name_start + WINDOW - 2);
        let name = &lower[name_start..cut];
        self.in_start_tag = name_start == 1;
        if self.in_start_tag {
            handler.start_tag(name);
        } else {
            handler.end_tag(name);
        }
        let place = if name.len() < WINDOW - 2 { InTag::BeforeName } else { InTag::LongTagName };
        self.enter(State::Tag(place), cut)
    }

    fn declaration(&mut self, window: &Window, handler: &mut impl Handler) -> usize {
        handler.declaration();
        match window {
            [_, b'!', b'-', b'-', b'>', ..] => 5,
            [_, b'!', b'-', b'-', b'-', b'>', ..] => 6,
            [_, b'!', b'-', b'-', ..] => self.enter(State::Comment, 4),
            _ if window.starts_with(b"<![CDATA[") && handler.allows_cdata() => {
                self.enter(State::Cdata, 9)
            }
            _ => self.enter(State::BogusComment, 2),
        }
    }

    fn comment(&mut self, window: &Window, rest: &[u8]) -> usize {
        match window {
            [b'-', b'-', b'>', ..] => self.enter(State::BetweenTags, 3),
            [b'-', b'-', b'!', b'>', ..] => self.enter(State::BetweenTags, 4),
            _ => next(rest, b'-'),
        }
    }

    #[inline(always)]
    fn script(
        &mut self,
        simd: impl Simd,
        escape: Escape,
        window: &Window,
        rest: &[u8],
        handler: &mut impl Handler,
    ) -> usize {
        let ends = starts_tag(window, b"</", b"script");
        let len = match escape {
            Escape::Double if ends => self.enter(State::Script(Escape::Single), 8),
            _ if ends => return self.open(simd, window, handler),
            // The dashes are left, as they may also be those of `-->`.
            Escape::None if window.starts_with(b"<!--") => {
                self.enter(State::Script(Escape::Single), 2)
            }
            Escape::None => next(rest, b'<'),
            Escape::Single if starts_tag(window, b"<", b"script") => {
                self.enter(State::Script(Escape::Double), 7)
            }
            _ if window.starts_with(b"-->") => self.enter(State::Script(Escape::None), 3),
            _ => memchr2(b'<', b'-', &rest[1..]).map_or(rest.len(), |at| at + 1),
        };
        text(rest, len, handler)
    }
}

#[inline(always)]
fn text(rest: &[u8], len: usize, handler: &mut impl Handler) -> usize {
    handler.text(&rest[..len]);
    len
}

/// The index of the next `needle` after the first byte, or else the length of `rest`.
fn next(rest: &[u8], needle: u8) -> usize {
    memchr(needle, &rest[1..]).map_or(rest.len(), |at| at + 1)
}
