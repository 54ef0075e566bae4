//! The text of one paragraph, heading or cell, with its links, code and emphasis.

use super::escape;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Strong,
    Emphasis,
    Struck,
}

pub enum Mark {
    Style(Style),
    Link(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    /// It begins with the next content.
    Waiting,
    Begun,
    /// A link around blocks has been written on the first of them that has text.
    Done,
}

/// Where a style begins or ends. Whether Markdown can say so depends on the text around.
#[derive(Clone, Copy)]
struct Edge {
    at: usize,
    style: Style,
    opens: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pause {
    #[default]
    None,
    Space,
    Break,
}

#[derive(Default)]
pub struct Inline {
    /// Escaped, with `\n` for a line break.
    text: String,
    edges: Vec<Edge>,
    /// Code that follows `text`. Two spans of code with nothing between must be written as one.
    code: String,
    /// Owed before the next content.
    pause: Pause,
    marks: Vec<(Mark, Progress)>,
    has_waiting_marks: bool,
    /// The open link has had more than images.
    has_link_text: bool,
}

impl Inline {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.code.is_empty()
    }

    pub fn size(&self) -> usize {
        2 * (self.text.len() + self.code.len()) + size_of_val(&*self.edges)
    }

    pub fn last_char(&self) -> Option<char> {
        let last = self.code.chars().next_back().or(self.text.chars().next_back());
        last.filter(|_| self.pause == Pause::None)
    }

    pub fn owed(&self) -> Pause {
        self.pause
    }

    #[inline]
    pub fn pause(&mut self, pause: Pause) {
        self.pause = self.pause.max(pause);
    }

    /// Whether a mark of this kind is open, in which another adds nothing.
    pub fn is_in(&self, mark: &Mark) -> bool {
        self.marks.iter().any(|(open, _)| match (open, mark) {
            (Mark::Style(open), Mark::Style(style)) => open == style,
            (open, _) => matches!((open, mark), (Mark::Link(_), Mark::Link(_))),
        })
    }

    pub fn open(&mut self, mark: Mark) {
        self.has_link_text &= !matches!(mark, Mark::Link(_));
        self.marks.push((mark, Progress::Waiting));
        self.has_waiting_marks = true;
    }

    pub fn close(&mut self) {
        self.end_mark(self.marks.len() - 1);
        self.marks.pop();
    }

    fn end_mark(&mut self, index: usize) {
        if self.marks[index].1 != Progress::Begun {
            return;
        }
        self.end_code();
        let (mark, progress) = &mut self.marks[index];
        *progress = Progress::Waiting;
        self.has_waiting_marks = true;
        match mark {
            &mut Mark::Style(style) => {
                self.edges.push(Edge { at: self.text.len(), style, opens: false })
            }
            Mark::Link(url) => {
                self.text.push(']');
                escape::push_destination(&mut self.text, url);
                if self.has_link_text {
                    *progress = Progress::Done;
                }
            }
        }
    }

    #[inline]
    fn end_code(&mut self) {
        if !self.code.is_empty() {
            escape::push_code(&mut self.text, &self.code);
            self.code.clear();
        }
    }

    /// Writes what is owed before more content.
    #[inline]
    fn begin(&mut self) {
        let pause = std::mem::take(&mut self.pause);
        if pause != Pause::None && !self.is_empty() {
            self.end_code();
            self.text.push(if pause == Pause::Space { ' ' } else { '\n' });
        }
        if std::mem::take(&mut self.has_waiting_marks) {
            (0..self.marks.len()).for_each(|index| self.begin_mark(index));
        }
    }

    fn begin_mark(&mut self, index: usize) {
        if self.marks[index].1 != Progress::Waiting {
            return;
        }
        self.end_code();
        self.marks[index].1 = Progress::Begun;
        let at = self.text.len();
        match self.marks[index].0 {
            Mark::Style(style) => {
                let goes_on = |last: &mut Edge| {
                    (last.at, last.style) == (at, style) && !self.text.ends_with('`')
                };
                if self.edges.pop_if(goes_on).is_none() {
                    self.edges.push(Edge { at, style, opens: true });
                }
            }
            Mark::Link(_) => {
                if self.text.ends_with('!') {
                    self.text.insert(at - 1, '\\');
                    self.edges
                        .iter_mut()
                        .rev()
                        .take_while(|it| it.at == at)
                        .for_each(|it| it.at += 1);
                }
                self.text.push('[');
            }
        }
    }

    /// Where to append Markdown that is not text.
    pub fn markup(&mut self) -> &mut String {
        self.begin();
        self.end_code();
        &mut self.text
    }

    #[inline]
    pub fn words(&mut self, words: &str) {
        escape::push_words(self.markup(), words);
        self.has_link_text = true;
    }

    pub fn code(&mut self, code: &str) {
        self.begin();
        self.code.push_str(code);
        self.has_link_text = true;
    }

    /// Replaces `out` with all so far. Open marks go on in what follows.
    pub fn take(&mut self, out: &mut String) {
        (0..self.marks.len()).rev().for_each(|index| self.end_mark(index));
        self.end_code();
        self.pause = Pause::None;
        out.clear();
        if self.edges.is_empty() {
            return std::mem::swap(out, &mut self.text);
        }
        // For each open style, what ends it.
        let (mut closers, mut written) = (Vec::new(), 0);
        for (index, edge) in self.edges.iter().enumerate() {
            out.push_str(&self.text[written..edge.at]);
            written = edge.at;
            if edge.opens {
                let [opener, closer] = self.delimiters(index, !closers.is_empty());
                out.push_str(opener);
                closers.push(closer);
            } else {
                out.extend(closers.pop());
            }
        }
        out.push_str(&self.text[written..]);
        self.text.clear();
        self.edges.clear();
    }

    /// CommonMark takes a delimiter only where it touches a word in the right way. Elsewhere
    /// emphasis is left out, and what changes the meaning is written as HTML.
    fn delimiters(&self, first: usize, is_nested: bool) -> [&'static str; 2] {
        let style = self.edges[first].style;
        let later = self.edges[first + 1..].iter().position(|edge| edge.style == style);
        let last = later.map_or(first, |later| first + 1 + later);
        let sides = |index: usize| {
            let (before, after) = self.text.split_at(self.edges[index].at);
            (before.chars().next_back().unwrap_or(' '), after.chars().next().unwrap_or(' '))
        };
        let is_valid = |index: usize, outer: char, inner: char| {
            let shares = |other: usize| {
                self.edges.get(other).is_some_and(|it| it.at == self.edges[index].at)
            };
            let is_alone = !is_nested && !shares(index + 1) && !shares(index.wrapping_sub(1));
            let is_apart = outer.is_whitespace()
                || is_punctuation(outer) && (is_alone || inner.is_alphanumeric() || index == last);
            !inner.is_whitespace() && (is_apart || is_alone && inner.is_alphanumeric())
        };
        let (start, end) = (sides(first), sides(last));
        let parts_code = start == ('`', '`') || end == ('`', '`');
        match (style, is_valid(first, start.0, start.1) && is_valid(last, end.1, end.0)) {
            (Style::Strong, true) => ["**"; 2],
            (Style::Emphasis, true) => ["*"; 2],
            (Style::Struck, true) => ["~~"; 2],
            (Style::Struck, false) => ["<del>", "</del>"],
            (Style::Strong, false) if parts_code => ["<b>", "</b>"],
            (Style::Emphasis, false) if parts_code => ["<i>", "</i>"],
            (_, false) => [""; 2],
        }
    }
}

fn is_punctuation(c: char) -> bool {
    c.is_ascii_punctuation()
        || matches!(c, '«' | '»' | '‐'..='‧' | '、' | '。' | '〈'..='】' | '！'..='／' | '：'..='？')
}
