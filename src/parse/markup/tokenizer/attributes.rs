//! The states between a tag's name and its `>`.

use fearless_simd::Simd;

use super::{Escape, State, Tokenizer};
use crate::parse::markup::window::{WINDOW, Window, find, find_space_or, lower_case};
use crate::parse::markup::{Handler, Inside};

#[derive(Clone, Copy)]
pub enum InTag {
    LongTagName,
    BeforeName,
    LongName,
    AfterName,
    BeforeValue,
    Quoted(u8),
    Unquoted,
}

impl Tokenizer {
    /// Reads attributes up to the end of the tag or of the last whole window.
    #[inline(always)]
    pub(super) fn tag(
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
}

/// Stays in a run of bytes that fills the window, and otherwise goes on to `after`.
#[inline(always)]
fn run_of(within: InTag, after: InTag, len: usize) -> (InTag, usize) {
    (if len == WINDOW { within } else { after }, len)
}
