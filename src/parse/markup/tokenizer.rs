//! The state machine. Each step sees a whole window, so only the place in a token, never part of
//! a name or delimiter, has to be remembered between chunks.

use fearless_simd::{Level, Simd, dispatch};
use memchr::{memchr, memchr2};

use super::skip::skip;
use super::window::{WINDOW, Window, find, find_space_or, lower_case, starts_tag};
use super::{Handler, Inside};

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

#[derive(Clone, Copy)]
enum InTag {
    LongTagName,
    BeforeName,
    LongName,
    AfterName,
    BeforeValue,
    Quoted(u8),
    Unquoted,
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

    /// Reads attributes up to the end of the tag or of the last whole window.
    #[inline(always)]
    fn tag(
        &mut self,
        simd: impl Simd,
        mut place: InTag,
        bytes: &[u8],
        handler: &mut impl Handler,
    ) -> usize {
        let mut rest = bytes;
        if let InTag::BeforeName = place {
            (place, rest) = self.usual_attributes(simd, rest, handler);
            if let (InTag::BeforeName, [b'>', ..]) = (place, rest) {
                return self.close(false, bytes.len() - rest.len() + 1, handler);
            }
        }
        while let Some(window) = rest.first_chunk::<WINDOW>() {
            let used;
            (place, used) = match (place, window[0]) {
                (InTag::BeforeName, b'>') => {
                    return self.close(false, bytes.len() - rest.len() + 1, handler);
                }
                (InTag::BeforeName, b'/') if window[1] == b'>' => {
                    return self.close(true, bytes.len() - rest.len() + 2, handler);
                }
                (InTag::BeforeName, b'/')
                | (
                    InTag::BeforeName | InTag::AfterName | InTag::BeforeValue,
                    b' ' | b'\t' | b'\n' | b'\x0c' | b'\r',
                ) => (place, 1),
                (InTag::BeforeName, b'=') => {
                    self.value_wanted = self.in_start_tag && handler.attribute(b"=");
                    (InTag::LongName, 1)
                }
                (InTag::BeforeName, _) => {
                    (InTag::LongName, self.attribute_name(simd, window, handler))
                }
                (InTag::LongTagName, _) => {
                    let len = find_space_or(simd, window, [b'/', b'>']);
                    handler.more_name(&lower_case(simd, window)[..len]);
                    run_of(place, InTag::BeforeName, len)
                }
                (InTag::LongName, _) => {
                    let len = find_space_or(simd, window, [b'/', b'>', b'=']);
                    if self.in_start_tag {
                        handler.more_name(&lower_case(simd, window)[..len]);
                    }
                    run_of(place, InTag::AfterName, len)
                }
                (InTag::AfterName, b'=') => (InTag::BeforeValue, 1),
                (InTag::AfterName, _) => (InTag::BeforeName, 0),
                (InTag::BeforeValue, quote @ (b'"' | b'\'')) => (InTag::Quoted(quote), 1),
                (InTag::BeforeValue | InTag::Unquoted, _) => {
                    let len = find_space_or(simd, window, [b'>']);
                    if self.value_wanted {
                        handler.value(&window[..len]);
                    }
                    run_of(InTag::Unquoted, InTag::BeforeName, len)
                }
                (InTag::Quoted(quote), _) => self.quoted(simd, quote, rest, handler),
            };
            rest = &rest[used..];
        }
        self.enter(State::Tag(place), bytes.len() - rest.len())
    }

    /// Reads attributes written as ` name="value"`, without the cost of choosing among states.
    #[inline(always)]
    fn usual_attributes<'a>(
        &mut self,
        simd: impl Simd,
        mut rest: &'a [u8],
        handler: &mut impl Handler,
    ) -> (InTag, &'a [u8]) {
        while let [b' ', name @ ..] = rest
            && let Some(window @ [b'a'..=b'z', ..]) = name.first_chunk::<WINDOW>()
        {
            rest = &name[self.attribute_name(simd, window, handler)..];
            let [b'=', b'"', value @ ..] = rest else { return (InTag::LongName, rest) };
            let (place, used) = self.quoted(simd, b'"', value, handler);
            rest = &value[used..];
            if let InTag::Quoted(_) = place {
                return (place, rest);
            }
        }
        (InTag::BeforeName, rest)
    }

    #[inline(always)]
    fn attribute_name(
        &mut self,
        simd: impl Simd,
        window: &Window,
        handler: &mut impl Handler,
    ) -> usize {
        let len = find_space_or(simd, window, [b'/', b'>', b'=']);
        self.value_wanted =
            self.in_start_tag && handler.attribute(&lower_case(simd, window)[..len]);
        len
    }

    #[inline(always)]
    fn quoted(
        &self,
        simd: impl Simd,
        quote: u8,
        rest: &[u8],
        handler: &mut impl Handler,
    ) -> (InTag, usize) {
        let len = find(simd, rest, quote);
        if self.value_wanted {
            handler.value(&rest[..len]);
        }
        if len < rest.len() { (InTag::BeforeName, len + 1) } else { (InTag::Quoted(quote), len) }
    }

    #[inline(always)]
    fn close(&mut self, self_closing: bool, used: usize, handler: &mut impl Handler) -> usize {
        let inside = if self.in_start_tag {
            handler.start_tag_done(self_closing)
        } else {
            handler.end_tag_done();
            Inside::Markup
        };
        let state = match inside {
            Inside::Markup => State::BetweenTags,
            Inside::Text(name) => State::Text(name),
            Inside::Script => State::Script(Escape::None),
            Inside::Plaintext => State::Plaintext,
        };
        self.enter(state, used)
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

/// Stays in a run of bytes that fills the window, and otherwise goes on to `after`.
#[inline(always)]
fn run_of(within: InTag, after: InTag, len: usize) -> (InTag, usize) {
    (if len == WINDOW { within } else { after }, len)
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
