//! Feeds the tokenizer's output to the tree builder, within limits.

use encoding_rs::{CoderResult, Decoder, Encoding, UTF_8};

use super::builder::Builder;
use super::category::PREFORMATTED;
use super::{Attr, Attribute, Entry, Tag, Tree, filter_bit, order, use_in};
use crate::parse::extract::{Budget, Limit, MAX_DEPTH, bytes};
use crate::parse::markup::{Handler, Inside, Tokenizer, XHTML_NAMESPACE};

pub const MAX_ATTRIBUTES: usize = 512;
/// Trees count their text in 32 bits.
const MAX_BYTES: usize = 1 << 31;
const CHUNK: usize = 16 << 10;

/// Turns a body's chunks into UTF-8.
pub struct Source(Decoder);

impl Source {
    /// A byte order mark overrides `encoding`.
    pub fn new(encoding: &'static Encoding) -> Self {
        Self(encoding.new_decoder())
    }

    pub fn push(&mut self, mut bytes: &[u8], is_last: bool, mut take: impl FnMut(&[u8])) {
        let mut buffer = [0; CHUNK];
        loop {
            let (result, read, written, _) = self.0.decode_to_utf8(bytes, &mut buffer, is_last);
            take(&buffer[..written]);
            bytes = &bytes[read..];
            if result == CoderResult::InputEmpty {
                return;
            }
        }
    }
}

/// Keeps the attributes that have one of the `uses`. Scripts and styles are kept for a query only.
pub fn parse(
    html: &[u8],
    encoding: &'static Encoding,
    uses: u16,
    budget: &Budget,
) -> Result<Tree, Limit> {
    let mut feeder = Feeder {
        builder: Builder::new(html.len()),
        uses,
        room: budget.left().min(MAX_BYTES),
        is_xhtml: html.starts_with(b"<?xml"),
        content: Content::Text,
        token_start: 0,
        name_len: 0,
        is_escaped: false,
        entry: Entry::of(Tag::Other),
        end_name: Vec::new(),
        pending: Pending::Nothing,
    };
    // Without a doctype, a table does not close the paragraph around it.
    feeder.builder.has_doctype =
        html.windows(9).take(1024).any(|word| word.eq_ignore_ascii_case(b"<!doctype"));
    let mut tokenizer = Tokenizer::default();
    let mut feed = |text: &[u8]| {
        for chunk in text.chunks(4 * CHUNK) {
            if feeder.is_within_limits() {
                tokenizer.push(chunk, &mut feeder);
            }
        }
    };
    if encoding == UTF_8 && Encoding::utf8_valid_up_to(html) == html.len() {
        feed(html.strip_prefix(b"\xef\xbb\xbf").unwrap_or(html));
    } else {
        Source::new(encoding).push(html, true, feed);
    }
    tokenizer.finish(&mut feeder);
    feeder.finish(budget)
}

/// How the content of an HTML element is read.
pub fn inside(tag: Tag) -> Inside {
    match tag {
        Tag::Script => Inside::Script,
        Tag::Plaintext => Inside::Plaintext,
        Tag::Iframe | Tag::Noembed | Tag::Style | Tag::Textarea | Tag::Title | Tag::Xmp => {
            Inside::Text(tag.name().as_bytes())
        }
        _ => Inside::Markup,
    }
}

/// Whether an element is a tab's or an accordion's content, which a reader opens with a click.
fn is_panel(builder: &Builder, entry: &Entry) -> bool {
    let is_accordion = |class| memchr::memmem::find(class, b"accordion").is_some();
    match builder.attr(entry, Attr::Role) {
        Some(b"tabpanel") => true,
        Some(b"region") => builder.attr(entry, Attr::AriaLabelledby).is_some(),
        role => role.is_none() && builder.attr(entry, Attr::Class).is_some_and(is_accordion),
    }
}

/// What becomes of the text that is being read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Text,
    /// Text whose first line break does not count.
    Preformatted,
    /// Text with no character references.
    Raw,
    Unwanted,
}

/// What the end of the strings belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pending {
    Nothing,
    TagName,
    Attribute(Attr),
    EndTag,
}

struct Feeder {
    builder: Builder,
    uses: u16,
    room: usize,
    /// The page is written as XML, where `<script/>` is a whole element.
    is_xhtml: bool,
    content: Content,
    /// Where the text, name or value that is being read begins in the strings.
    token_start: usize,
    /// How much of that is an unknown attribute's name.
    name_len: usize,
    /// It has something for `unescape` to change.
    is_escaped: bool,
    entry: Entry,
    end_name: Vec<u8>,
    pending: Pending,
}

impl Feeder {
    #[inline]
    fn is_within_limits(&mut self) -> bool {
        if self.builder.bytes() > self.room {
            self.builder.passed.get_or_insert(Limit::Size);
        }
        self.builder.passed.is_none()
    }

    fn finish(mut self, budget: &Budget) -> Result<Tree, Limit> {
        // The tokenizer ends with white space of its own, and may have been in a tag.
        let strings = &mut self.builder.strings;
        let text = strings[self.token_start..].trim_ascii_end().len();
        strings.truncate(self.token_start + text);
        if self.pending == Pending::Nothing {
            self.end_text();
        }
        if self.builder.body.is_none() {
            self.builder.start_body();
        }
        self.builder.passed.map_or(Ok(()), Err)?;
        self.builder.place_streamed();
        budget.spend(self.builder.bytes())?;
        let Builder { mut entries, attributes, strings, is_shuffled, .. } = self.builder;
        budget.check(entries.len() * if is_shuffled { order::SORT_BYTES } else { 2 })?;
        if is_shuffled {
            order::sort(&mut entries);
        }
        // The tree can be deeper than the stack ever was.
        if order::measure(&mut entries) > MAX_DEPTH {
            return Err(Limit::Depth);
        }
        let strings = String::from_utf8(strings).expect("the source is UTF-8, cut only at ASCII");
        Ok(Tree { entries, attributes, strings })
    }

    #[inline(always)]
    fn end_text(&mut self) {
        let content = std::mem::replace(&mut self.content, Content::Text);
        if self.builder.strings.len() > self.token_start {
            self.add_text(content);
        }
    }

    fn add_text(&mut self, content: Content) {
        let (mut start, strings) = (self.token_start, &mut self.builder.strings);
        if std::mem::take(&mut self.is_escaped) {
            unescape(
                strings,
                start,
                (content != Content::Raw).then_some(htmlize::Context::General),
            );
        }
        if content == Content::Preformatted && strings.get(start) == Some(&b'\n') {
            start += 1;
        }
        let end = strings.len();
        if start < end && self.builder.passed.is_none() {
            self.builder.text(start, end);
        }
        self.token_start = self.builder.strings.len();
    }

    /// Ends the name or value that is being read, and begins the next.
    #[inline(always)]
    fn begin(&mut self, next: Pending) {
        match std::mem::replace(&mut self.pending, next) {
            Pending::Nothing | Pending::EndTag => {}
            Pending::TagName => self.end_attribute(Attr::TagName),
            Pending::Attribute(kind) => self.end_attribute(kind),
        }
    }

    fn end_attribute(&mut self, kind: Attr) {
        let (Builder { strings, attributes, .. }, start) = (&mut self.builder, self.token_start);
        let name_len = std::mem::take(&mut self.name_len);
        let start = start + name_len;
        if std::mem::take(&mut self.is_escaped) {
            unescape(strings, start, Some(htmlize::Context::Attribute));
        }
        self.token_start = strings.len();
        if usize::from(self.entry.attribute_count) < MAX_ATTRIBUTES {
            let name_len = name_len.try_into().unwrap_or(0);
            attributes.push(Attribute {
                kind,
                name_len,
                start: start as u32,
                end: strings.len() as u32,
            });
            self.entry.attribute_count += 1;
            self.entry.extent |= filter_bit(kind);
        } else {
            self.builder.passed = Some(Limit::Size);
        }
    }
}

impl Handler for Feeder {
    fn allows_cdata(&self) -> bool {
        self.builder.current().namespace != super::builder::Namespace::Html
    }

    #[inline]
    fn start_tag(&mut self, name: &[u8]) {
        self.end_text();
        let tag = match Tag::of(name) {
            Tag::Other => {
                self.builder.strings.extend_from_slice(name);
                self.pending = Pending::TagName;
                Tag::Other
            }
            known => known,
        };
        self.entry = Entry { start: self.builder.attributes.len() as u32, ..Entry::of(tag) };
    }

    #[inline(always)]
    fn attribute(&mut self, name: &[u8]) -> bool {
        let kind =
            Some(Attr::of(name)).filter(|&kind| kind != Attr::TagName).unwrap_or(Attr::Other);
        let is_wanted = kind.is(self.uses) || self.uses & use_in::QUERY != 0;
        self.begin(if is_wanted { Pending::Attribute(kind) } else { Pending::Nothing });
        if is_wanted && kind == Attr::Other {
            self.builder.strings.extend_from_slice(name);
            self.name_len = name.len();
        }
        is_wanted
    }

    fn more_name(&mut self, piece: &[u8]) {
        match self.pending {
            Pending::EndTag => self.end_name.extend_from_slice(piece),
            Pending::TagName => self.builder.strings.extend_from_slice(piece),
            Pending::Attribute(Attr::Other) => {
                self.builder.strings.extend_from_slice(piece);
                self.name_len += piece.len();
            }
            Pending::Nothing | Pending::Attribute(_) => {}
        }
    }

    #[inline]
    fn value(&mut self, piece: &[u8]) {
        self.is_escaped |= bytes::any(piece, |byte| (byte == b'&') | (byte == b'\r') | (byte == 0));
        self.builder.strings.extend_from_slice(piece);
    }

    #[inline]
    fn start_tag_done(&mut self, self_closing: bool) -> Inside {
        self.begin(Pending::Nothing);
        if !self.is_within_limits() {
            self.content = Content::Unwanted;
            return Inside::Plaintext;
        }
        let (mut entry, builder) = (self.entry, &mut self.builder);
        let tag = entry.tag;
        match tag {
            Tag::Template => entry.is_hidden = builder.attr(&entry, Attr::Shadowrootmode).is_none(),
            Tag::Html => {
                self.is_xhtml |=
                    builder.attr(&entry, Attr::Xmlns) == Some(XHTML_NAMESPACE.as_bytes());
            }
            _ => {}
        }
        let hidden = builder.attr(&entry, Attr::Hidden);
        entry.is_hidden |= hidden.is_some_and(|how| {
            !how.eq_ignore_ascii_case(b"until-found") && !is_panel(builder, &entry)
        });
        if !builder.start_tag(entry, self_closing) {
            return Inside::Markup;
        }
        let inside = inside(tag);
        if self_closing && self.is_xhtml && !matches!(inside, Inside::Markup | Inside::Plaintext) {
            builder.end_tag(tag, b"");
            return Inside::Markup;
        }
        let is_formula =
            || builder.attr(&entry, Attr::Type).is_some_and(|it| it.starts_with(b"math/tex"));
        self.content = match tag {
            Tag::Pre | Tag::Listing | Tag::Textarea => Content::Preformatted,
            Tag::Script | Tag::Style if self.uses & use_in::QUERY == 0 && !is_formula() => {
                Content::Unwanted
            }
            Tag::Iframe | Tag::Noembed => Content::Raw,
            _ if tag.is(PREFORMATTED) => Content::Raw,
            _ => Content::Text,
        };
        inside
    }

    #[inline]
    fn end_tag(&mut self, name: &[u8]) {
        self.end_text();
        self.entry.tag = Tag::of(name);
        self.pending = Pending::EndTag;
        if self.entry.tag == Tag::Other {
            name.clone_into(&mut self.end_name);
        }
    }

    #[inline]
    fn end_tag_done(&mut self) {
        self.pending = Pending::Nothing;
        if self.is_within_limits() {
            self.builder.end_tag(self.entry.tag, &self.end_name);
        }
    }

    #[inline]
    fn text(&mut self, piece: &[u8]) {
        if !piece.is_empty() && self.content != Content::Unwanted {
            self.value(piece);
        }
    }

    fn declaration(&mut self) {
        self.end_text();
    }
}

/// From `start` on, makes every line break `\n`, removes NULs and, with a `context`, decodes
/// character references.
pub fn unescape(text: &mut Vec<u8>, start: usize, context: Option<htmlize::Context>) {
    if memchr::memchr2(b'\r', 0, &text[start..]).is_some() {
        let (mut end, mut after_return) = (start, false);
        for at in start..text.len() {
            let byte = text[at];
            text[end] = if byte == b'\r' { b'\n' } else { byte };
            end += usize::from(byte != 0 && !(after_return && byte == b'\n'));
            after_return = byte == b'\r';
        }
        text.truncate(end);
    }
    if let Some(context) = context
        && let std::borrow::Cow::Owned(plain) = htmlize::unescape_bytes_in(&text[start..], context)
    {
        text.truncate(start);
        text.extend_from_slice(&plain);
    }
}
