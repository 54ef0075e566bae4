//! The names of elements and attributes that extraction knows, and each element's categories.

/// Categories of elements, as bits. Most are the HTML parsing algorithm's.
pub mod category {
    pub const SPECIAL: u16 = 1;
    /// Bounds the search for an open element.
    pub const SCOPE: u16 = 1 << 1;
    /// Its start tag closes an open `p`.
    pub const CLOSES_P: u16 = 1 << 2;
    pub const VOID: u16 = 1 << 3;
    pub const FORMATTING: u16 = 1 << 4;
    /// Its start tag ends SVG and MathML.
    pub const ONLY_HTML: u16 = 1 << 5;
    pub const IMPLIED_END: u16 = 1 << 6;
    pub const HEADING: u16 = 1 << 7;
    /// It may stand in `head`.
    pub const IN_HEAD: u16 = 1 << 8;
    pub const TABLE_PART: u16 = 1 << 9;
    /// A reader does not see its content.
    pub const UNSEEN: u16 = 1 << 10;
    /// It has lines of its own.
    pub const LINE: u16 = 1 << 11;
    /// It has an empty line on either side.
    pub const PARAGRAPH: u16 = 1 << 12;
    /// It keeps its white space.
    pub const PREFORMATTED: u16 = 1 << 13;
    /// Formatting elements do not reach into it.
    pub const MARKER: u16 = 1 << 14;

    pub(super) const SECTION: u16 = SPECIAL | CLOSES_P | LINE;
    pub(super) const PROSE: u16 = SPECIAL | CLOSES_P | ONLY_HTML | PARAGRAPH;
    pub(super) const STYLE: u16 = FORMATTING | ONLY_HTML;
}

use category::*;

/// Finds a short name among constants with one probe or so and no call.
struct Index<const N: usize> {
    keys: [u128; N],
    slots: [u8; 1024],
}

impl<const N: usize> Index<N> {
    /// Entry 0 stands for every name that is not listed.
    const fn new(names: [&str; N]) -> Self {
        let (mut index, mut entry) = (Self { keys: [0; N], slots: [0; 1024] }, 1);
        while entry < N {
            index.keys[entry] = key(names[entry].as_bytes());
            let mut slot = slot(index.keys[entry]);
            while index.slots[slot] != 0 {
                slot = (slot + 1) % 1024;
            }
            index.slots[slot] = entry as u8;
            entry += 1;
        }
        index
    }

    #[inline]
    fn find(&self, name: &[u8]) -> usize {
        let key = key(name);
        let mut slot = slot(key);
        loop {
            let entry = usize::from(self.slots[slot]);
            if entry == 0 || self.keys[entry] == key {
                return entry;
            }
            slot = (slot + 1) % 1024;
        }
    }
}

/// Differs for any two names of up to 15 bytes. Longer ones give 0.
#[inline]
const fn key(name: &[u8]) -> u128 {
    let len = name.len();
    let (head, tail) = match (name.first_chunk::<8>(), name.last_chunk::<8>()) {
        _ if len == 0 || len > 15 => return 0,
        (Some(head), Some(tail)) => (u64::from_le_bytes(*head), u64::from_le_bytes(*tail) >> 8),
        _ => match (name.first_chunk::<4>(), name.last_chunk::<4>()) {
            (Some(head), Some(tail)) => {
                (u32::from_le_bytes(*head) as u64, u32::from_le_bytes(*tail) as u64)
            }
            _ => (name[0] as u64 | (name[len / 2] as u64) << 8, name[len - 1] as u64),
        },
    };
    (head as u128) << 64 | (tail << 8 | len as u64) as u128
}

#[inline]
const fn slot(key: u128) -> usize {
    (((key >> 64) as u64 ^ (key as u64) << 13).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as usize
}

macro_rules! names {
    ($(#[$doc:meta])* $kind:ident: $($variant:ident $name:literal $($categories:expr)?,)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $kind { $($variant),* }

        impl $kind {
            const COUNT: usize = [$($name),*].len();
            const NAMES: [&str; Self::COUNT] = [$($name),*];

            /// `name` is in lower case.
            #[inline]
            pub fn of(name: &[u8]) -> Self {
                static INDEX: Index<{ $kind::COUNT }> = Index::new($kind::NAMES);
                static ALL: [$kind; $kind::COUNT] = [$($kind::$variant),*];
                ALL[INDEX.find(name)]
            }

            pub fn name(self) -> &'static str {
                static NAMES: [&str; $kind::COUNT] = $kind::NAMES;
                NAMES[self as usize]
            }

            #[inline]
            pub fn categories(self) -> u16 {
                static CATEGORIES: [u16; $kind::COUNT] = [$(0 $(| $categories)?),*];
                CATEGORIES[self as usize]
            }

            /// Whether it is in any of these categories.
            #[inline]
            pub fn is(self, categories: u16) -> bool {
                self.categories() & categories != 0
            }
        }
    };
}

names! {
    /// What a node is.
    Tag:
    Other "",
    Text "#text",
    A "a" FORMATTING,
    Address "address" SECTION,
    Annotation "annotation" UNSEEN,
    AnnotationXml "annotation-xml" UNSEEN,
    Applet "applet" SPECIAL | SCOPE | MARKER,
    Area "area" SPECIAL | VOID,
    Article "article" SECTION,
    Aside "aside" SECTION,
    Audio "audio",
    B "b" STYLE,
    Base "base" SPECIAL | VOID | IN_HEAD,
    Basefont "basefont" SPECIAL | VOID | IN_HEAD,
    Bgsound "bgsound" SPECIAL | VOID | IN_HEAD,
    Big "big" STYLE,
    Blockquote "blockquote" PROSE,
    Body "body" SPECIAL | ONLY_HTML | LINE,
    Br "br" SPECIAL | VOID | ONLY_HTML,
    Button "button" SPECIAL,
    Caption "caption" SPECIAL | SCOPE | MARKER | TABLE_PART | LINE,
    Center "center" SECTION | ONLY_HTML,
    Code "code" STYLE,
    Col "col" SPECIAL | VOID | TABLE_PART,
    Colgroup "colgroup" SPECIAL | TABLE_PART,
    Datalist "datalist" UNSEEN,
    Dd "dd" SECTION | ONLY_HTML | IMPLIED_END,
    Del "del",
    Desc "desc",
    Details "details" SECTION,
    Dialog "dialog" CLOSES_P | LINE,
    Dir "dir" SECTION,
    Div "div" SECTION | ONLY_HTML,
    Dl "dl" PROSE,
    Dt "dt" SECTION | ONLY_HTML | IMPLIED_END,
    Em "em" STYLE,
    Embed "embed" SPECIAL | VOID | ONLY_HTML,
    Fieldset "fieldset" SECTION,
    Figcaption "figcaption" SECTION,
    Figure "figure" SPECIAL | CLOSES_P | PARAGRAPH,
    Font "font" FORMATTING,
    Footer "footer" SECTION,
    ForeignObject "foreignobject",
    Form "form" SECTION,
    Frame "frame" SPECIAL | VOID,
    H1 "h1" PROSE | HEADING,
    H2 "h2" PROSE | HEADING,
    H3 "h3" PROSE | HEADING,
    H4 "h4" PROSE | HEADING,
    H5 "h5" PROSE | HEADING,
    H6 "h6" PROSE | HEADING,
    Head "head" SPECIAL | ONLY_HTML | UNSEEN,
    Header "header" SECTION,
    Hgroup "hgroup" SECTION,
    Hr "hr" PROSE | VOID,
    Html "html" SPECIAL | SCOPE,
    I "i" STYLE,
    Iframe "iframe" SPECIAL | UNSEEN,
    Image "image",
    Img "img" SPECIAL | VOID | ONLY_HTML,
    Input "input" SPECIAL | VOID,
    Kbd "kbd",
    Keygen "keygen" VOID,
    Label "label",
    Legend "legend" LINE,
    Li "li" SECTION | ONLY_HTML | IMPLIED_END,
    Link "link" SPECIAL | VOID | IN_HEAD,
    Listing "listing" PROSE | PREFORMATTED,
    Main "main" SECTION,
    Marquee "marquee" SPECIAL | SCOPE | MARKER,
    Math "math",
    Menu "menu" SECTION | ONLY_HTML,
    Meta "meta" SPECIAL | VOID | IN_HEAD | ONLY_HTML,
    Mi "mi",
    Mn "mn",
    Mo "mo",
    Ms "ms",
    Mtext "mtext",
    Nav "nav" SECTION,
    Nobr "nobr" STYLE,
    Noembed "noembed" SPECIAL | UNSEEN,
    Noscript "noscript" SPECIAL,
    Object "object" SPECIAL | SCOPE | MARKER,
    Ol "ol" PROSE,
    Optgroup "optgroup" IMPLIED_END,
    Option "option" IMPLIED_END | LINE,
    P "p" PROSE | IMPLIED_END,
    Param "param" SPECIAL | VOID,
    Picture "picture",
    Plaintext "plaintext" SECTION | PREFORMATTED,
    Pre "pre" PROSE | PREFORMATTED,
    Q "q",
    Rb "rb" IMPLIED_END,
    Rp "rp" IMPLIED_END | UNSEEN,
    Rt "rt" IMPLIED_END,
    Rtc "rtc" IMPLIED_END,
    Ruby "ruby" ONLY_HTML,
    S "s" STYLE,
    Samp "samp",
    Script "script" SPECIAL | IN_HEAD | UNSEEN | PREFORMATTED,
    Search "search" CLOSES_P | LINE,
    Section "section" SECTION,
    Select "select" SPECIAL | SCOPE,
    Small "small" STYLE,
    Source "source" SPECIAL | VOID,
    Span "span" ONLY_HTML,
    Strike "strike" STYLE,
    Strong "strong" STYLE,
    Style "style" SPECIAL | IN_HEAD | UNSEEN | PREFORMATTED,
    Sub "sub" ONLY_HTML,
    Summary "summary" SECTION,
    Sup "sup" ONLY_HTML,
    Svg "svg",
    Table "table" SPECIAL | SCOPE | ONLY_HTML | PARAGRAPH,
    Tbody "tbody" SPECIAL | TABLE_PART,
    Td "td" SPECIAL | SCOPE | MARKER | TABLE_PART,
    Template "template" SPECIAL | SCOPE | MARKER | IN_HEAD | UNSEEN,
    Textarea "textarea" SPECIAL | LINE | PREFORMATTED,
    Tfoot "tfoot" SPECIAL | TABLE_PART,
    Th "th" SPECIAL | SCOPE | MARKER | TABLE_PART,
    Thead "thead" SPECIAL | TABLE_PART,
    Time "time",
    Title "title" SPECIAL | IN_HEAD | UNSEEN,
    Tr "tr" SPECIAL | TABLE_PART | LINE,
    Track "track" SPECIAL | VOID,
    Tt "tt" STYLE,
    U "u" STYLE,
    Ul "ul" PROSE,
    Var "var" ONLY_HTML,
    Video "video",
    Wbr "wbr" SPECIAL | VOID,
    Xmp "xmp" SPECIAL | CLOSES_P | PARAGRAPH | PREFORMATTED,
}

/// Categories of attributes: what reads them.
pub mod use_in {
    pub const TEXT: u16 = 1;
    pub const MARKDOWN: u16 = 1 << 1;
    pub const MAIN: u16 = 1 << 2;
    /// Selectors and metadata, which may read any attribute.
    pub const QUERY: u16 = 1 << 3;
}

use use_in::*;

names! {
    /// What an attribute is.
    Attr:
    Other "",
    TagName "#tag",
    Accesskey "accesskey" MAIN,
    Alt "alt" MARKDOWN,
    Alttext "alttext" TEXT,
    AriaHidden "aria-hidden" TEXT,
    AriaLabel "aria-label" MAIN,
    AriaLabelledby "aria-labelledby" TEXT,
    Class "class" TEXT,
    Color "color" TEXT,
    Colspan "colspan" TEXT,
    Content "content" MAIN,
    Name "name" MAIN,
    Property "property" MAIN,
    Display "display" TEXT,
    Encoding "encoding" TEXT,
    Hidden "hidden" TEXT,
    Href "href" MARKDOWN | MAIN,
    Id "id" TEXT,
    Itemprop "itemprop" MAIN,
    Itemscope "itemscope",
    Lang "lang" MARKDOWN,
    Rel "rel" MAIN,
    Reversed "reversed" MARKDOWN,
    Role "role" TEXT,
    Rowspan "rowspan" TEXT,
    Shadowrootmode "shadowrootmode" TEXT,
    Src "src" MARKDOWN,
    Srcset "srcset" MARKDOWN,
    Start "start" MARKDOWN,
    Style "style" TEXT,
    Type "type" TEXT,
    Value "value" MARKDOWN,
    Xmlns "xmlns" TEXT,
    Checked "checked" MARKDOWN,
    DataLang "data-lang" MARKDOWN,
    DataLanguage "data-language" MARKDOWN,
    DataLazy "data-lazy" MARKDOWN,
    DataLazySrc "data-lazy-src" MARKDOWN,
    DataOriginal "data-original" MARKDOWN,
    DataSrc "data-src" MARKDOWN,
    DataSrcset "data-srcset" MARKDOWN,
}
