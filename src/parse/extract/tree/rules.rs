//! What each token does to the tree, by the HTML standard's rules of tree construction.

use super::builder::{Builder, Mode, Namespace, Open};
use super::category::*;
use super::{Attr, Entry, NodeId, Tag};
use crate::parse::extract::{Limit, MAX_DEPTH};

fn bounds_table(open: Open) -> bool {
    matches!(open.tag, Tag::Table | Tag::Template | Tag::Html)
}

impl Builder {
    /// `start..end` of the strings is a text.
    #[inline]
    pub fn text(&mut self, mut start: usize, end: usize) {
        let current = self.current();
        let is_raw = current.is(PREFORMATTED | UNSEEN) && current.is(SPECIAL) && {
            !matches!(current.tag, Tag::Pre | Tag::Listing | Tag::Head | Tag::Template)
        };
        let is_framed = current.is_table_frame() || current.tag == Tag::Colgroup;
        if !is_raw && (current.mode == Mode::Head || is_framed) {
            let words = self.strings[start..end].trim_ascii_start().len();
            match current.tag {
                _ if words == 0 => return self.strings.truncate(start),
                _ if current.is_table_frame() => {}
                Tag::Colgroup => (start, _) = (end - words, self.open.pop()),
                _ => (start, _) = (end - words, self.start_body()),
            }
        }
        if !is_raw && !current.holds_foreign() {
            self.reopen_formatting();
        }
        let (start, extent) = (start as u32, (end - start) as u32);
        self.insert(Entry { start, extent, ..Entry::of(Tag::Text) });
    }

    pub fn start_body(&mut self) {
        self.open.truncate(1);
        self.body = Some(self.push(Entry::of(Tag::Body)));
    }

    /// Returns whether the element is HTML's, so that its name says how its content is read.
    #[inline]
    pub fn start_tag(&mut self, entry: Entry, self_closing: bool) -> bool {
        let tag = entry.tag;
        if self.current().holds_foreign() {
            let is_font = tag == Tag::Font && self.attr(&entry, Attr::Color).is_some();
            if !tag.is(ONLY_HTML) && !is_font {
                self.start_foreign(entry, self.current().namespace, self_closing);
                return false;
            }
            self.leave_foreign();
        }
        let is_done = match self.current().mode {
            Mode::Body => false,
            Mode::Head => self.start_in_head(entry),
            Mode::Table | Mode::Cell => self.start_in_table(entry),
        };
        if !is_done {
            self.start_in_body(entry, self_closing);
        }
        true
    }

    fn leave_foreign(&mut self) {
        while self.current().holds_foreign() {
            self.open.pop();
        }
    }

    fn start_foreign(&mut self, mut entry: Entry, namespace: Namespace, self_closing: bool) {
        let holds_html = match entry.tag {
            Tag::ForeignObject | Tag::Desc | Tag::Title => namespace == Namespace::Svg,
            Tag::Mi | Tag::Mn | Tag::Mo | Tag::Ms | Tag::Mtext => namespace == Namespace::Math,
            _ => false,
        };
        entry.is_hidden |= entry.tag == Tag::Desc;
        let node = self.insert(entry);
        if !self_closing {
            self.open_as(node, Tag::Other, if holds_html { SCOPE } else { 0 }, namespace);
        }
    }

    /// Returns whether the tag is dealt with.
    fn start_in_head(&mut self, entry: Entry) -> bool {
        let in_noscript = self.current().tag == Tag::Noscript;
        match entry.tag {
            Tag::Html => return false,
            Tag::Head => {
                if self.entries.len() == 2 && !self.is_after_head {
                    self.merge_attributes(1, entry);
                }
                return true;
            }
            Tag::Noscript if in_noscript => return true,
            Tag::Noscript if !self.is_after_head => {}
            Tag::Base | Tag::Script | Tag::Template | Tag::Title if in_noscript => {
                self.open.pop();
            }
            tag if tag.is(IN_HEAD) => {}
            _ => {
                self.start_body();
                return false;
            }
        }
        self.push(entry);
        true
    }

    /// Returns whether the tag is dealt with.
    fn start_in_table(&mut self, entry: Entry) -> bool {
        if entry.tag.is(TABLE_PART) {
            self.start_table_part(entry);
            return true;
        }
        if self.current().mode == Mode::Cell {
            return false;
        }
        if self.current().tag == Tag::Colgroup && entry.tag != Tag::Template {
            self.open.pop();
        }
        let is_hidden = |kind: &[u8]| kind.eq_ignore_ascii_case(b"hidden");
        match entry.tag {
            Tag::Table => {
                let table = self.find(|open| open.tag == Tag::Table, bounds_table);
                table.inspect(|&depth| self.close(depth));
                return table.is_none();
            }
            Tag::Script | Tag::Style | Tag::Template => self.push_in_table(entry),
            Tag::Input if self.attr(&entry, Attr::Type).is_some_and(is_hidden) => {
                self.push_in_table(entry);
            }
            Tag::Form if self.form.is_none() => {
                self.form = Some(self.append_to(self.current().node, entry));
            }
            Tag::Form => {}
            _ => return false,
        }
        true
    }

    /// Closes the innermost cell or caption, if one is open in the innermost table.
    fn close_cell(&mut self) {
        let is_cell = |open: Open| open.is(TABLE_PART) && open.is(MARKER);
        if self.current().mode == Mode::Cell
            && let Some(depth) = self.find(is_cell, bounds_table)
        {
            self.close(depth);
        }
    }

    fn start_table_part(&mut self, entry: Entry) {
        self.close_cell();
        let is_cell = matches!(entry.tag, Tag::Td | Tag::Th);
        let can_hold = |open: Open| match open.tag {
            Tag::Tr => is_cell,
            Tag::Tbody | Tag::Thead | Tag::Tfoot => is_cell || entry.tag == Tag::Tr,
            Tag::Colgroup => entry.tag == Tag::Col,
            _ => bounds_table(open),
        };
        while !can_hold(self.current()) {
            self.open.pop();
        }
        if self.current().tag == Tag::Table {
            match entry.tag {
                Tag::Col => self.push_in_table(Entry::of(Tag::Colgroup)),
                Tag::Tr | Tag::Td | Tag::Th => self.push_in_table(Entry::of(Tag::Tbody)),
                _ => {}
            }
        }
        if is_cell && !matches!(self.current().tag, Tag::Tr | Tag::Template) {
            self.push_in_table(Entry::of(Tag::Tr));
        }
        self.push_in_table(entry);
    }

    fn in_template(&self) -> bool {
        self.open.iter().any(|open| open.tag == Tag::Template)
    }

    #[inline]
    fn start_in_body(&mut self, mut entry: Entry, self_closing: bool) {
        let tag = entry.tag;
        match tag {
            Tag::Html | Tag::Body if !self.in_template() => {
                let node = self.body.filter(|_| tag == Tag::Body).unwrap_or(0);
                return self.merge_attributes(node, entry);
            }
            Tag::Html | Tag::Body | Tag::Head => return,
            Tag::Form if self.form.is_some() && !self.in_template() => return,
            Tag::Li | Tag::Dd | Tag::Dt => {
                let is_item = |open: Open| match tag {
                    Tag::Li => open.tag == Tag::Li,
                    _ => matches!(open.tag, Tag::Dd | Tag::Dt),
                };
                let bounds = |open: Open| {
                    open.is(SPECIAL) && !matches!(open.tag, Tag::Address | Tag::Div | Tag::P)
                };
                self.find(is_item, bounds).inspect(|&depth| self.close(depth));
            }
            Tag::A => {
                if let Some((_, link)) = self.last_active(Tag::A) {
                    self.end_formatting(Tag::A);
                    self.forget(link);
                }
            }
            Tag::Nobr => {
                self.reopen_formatting();
                self.in_scope(tag).inspect(|_| self.end_formatting(tag));
            }
            Tag::Button => _ = self.in_scope(tag).inspect(|&depth| self.close(depth)),
            Tag::Select | Tag::Input => {
                let select = self.in_scope(Tag::Select).inspect(|&depth| self.close(depth));
                if select.is_some() && tag == Tag::Select {
                    return;
                }
            }
            Tag::Option | Tag::Optgroup | Tag::Hr if self.in_scope(Tag::Select).is_some() => {
                self.close_implied(if tag == Tag::Option { Tag::Optgroup } else { Tag::Text });
            }
            Tag::Option | Tag::Optgroup if self.current().tag == Tag::Option => _ = self.open.pop(),
            Tag::Rb | Tag::Rp | Tag::Rt | Tag::Rtc if self.in_scope(Tag::Ruby).is_some() => {
                self.close_implied(if matches!(tag, Tag::Rp | Tag::Rt) {
                    Tag::Rtc
                } else {
                    Tag::Text
                });
            }
            Tag::Image => entry.tag = Tag::Img,
            Tag::Svg | Tag::Math => {
                self.reopen_formatting();
                let namespace = if tag == Tag::Svg { Namespace::Svg } else { Namespace::Math };
                return self.start_foreign(entry, namespace, self_closing);
            }
            _ if tag.is(TABLE_PART) => {
                if self.current().tag == Tag::Template {
                    self.push(entry);
                }
                return;
            }
            _ => {}
        }
        if tag.is(CLOSES_P) || tag == Tag::Table && self.has_doctype {
            self.close_paragraph();
        }
        if tag.is(HEADING) && self.current().is(HEADING) {
            self.open.pop();
        }
        if !self.active.is_empty() && reopens_formatting(tag) {
            self.reopen_formatting();
        }
        if tag.is(FORMATTING) {
            return self.push_formatting(entry);
        }
        let node = self.push(entry);
        if tag == Tag::Form && !self.in_template() {
            self.form = Some(node);
        }
    }

    /// `name` is needed only for `Tag::Other`.
    #[inline]
    pub fn end_tag(&mut self, tag: Tag, name: &[u8]) {
        if self.current().namespace != Namespace::Html {
            let is_html = |open: Open| open.namespace == Namespace::Html;
            match self.find(|open| !is_html(open) && self.is_named(open, tag, name), is_html) {
                Some(depth) => return self.close(depth),
                None if matches!(tag, Tag::P | Tag::Br) => self.leave_foreign(),
                None => {}
            }
        }
        let current = self.current();
        match tag {
            Tag::Head => self.is_after_head |= current.tag == Tag::Head,
            Tag::Body | Tag::Html if current.mode == Mode::Head => self.start_body(),
            Tag::Body | Tag::Html => {}
            Tag::Br => _ = self.start_tag(Entry::of(Tag::Br), false),
            _ if tag.is(FORMATTING) => self.end_formatting(tag),
            Tag::Form if !self.in_template() => {
                let form = self.form.take();
                if let Some(form) = form
                    && self.find(|open| open.node == form, |open| open.is(SCOPE)).is_some()
                {
                    self.close_implied(Tag::Text);
                    self.forget(form);
                }
            }
            _ if current.tag == tag && tag != Tag::Other => self.close(self.open.len() - 1),
            _ if current.mode == Mode::Head => {}
            _ => self.end_outer(tag, name),
        }
    }

    /// Ends an element that is not the innermost.
    fn end_outer(&mut self, tag: Tag, name: &[u8]) {
        if self.current().tag == Tag::Colgroup && !matches!(tag, Tag::Col | Tag::Template) {
            self.open.pop();
        }
        let has_tag = |open: Open| open.tag == tag;
        let depth = match tag {
            Tag::Template => self.find(has_tag, |_| false),
            Tag::P if !self.current().in_paragraph => {
                self.insert(Entry::of(Tag::P));
                None
            }
            Tag::Li => {
                self.find(has_tag, |open| open.is(SCOPE) || matches!(open.tag, Tag::Ol | Tag::Ul))
            }
            _ if tag.is(HEADING) => self.find(|open| open.is(HEADING), |open| open.is(SCOPE)),
            _ if tag == Tag::Table || tag.is(TABLE_PART) => {
                self.find(has_tag, bounds_table).filter(|&depth| {
                    self.close_cell();
                    depth < self.open.len()
                })
            }
            _ if tag.is(CLOSES_P | SCOPE) || tag == Tag::Button => self.in_scope(tag),
            _ => return self.end_inline(tag, name),
        };
        depth.inspect(|&depth| self.close(depth));
    }

    pub fn end_inline(&mut self, tag: Tag, name: &[u8]) {
        let is_it =
            |open: Open| open.namespace == Namespace::Html && self.is_named(open, tag, name);
        self.find(is_it, |open| open.is(SPECIAL)).inspect(|&depth| self.close(depth));
    }
}

fn reopens_formatting(tag: Tag) -> bool {
    use Tag::*;
    let is_exempt = matches!(
        tag,
        Table | Textarea | Iframe | Noembed | Param | Source | Track | Rb | Rp | Rt | Rtc
    );
    tag == Xmp || !tag.is(CLOSES_P | IN_HEAD) && !is_exempt
}

/// Formatting elements, such as `b` and `a`, whose tags may overlap other elements'.
impl Builder {
    /// The active formatting elements since the last marker, from the last, with their places.
    fn recent(&self) -> impl Iterator<Item = (usize, NodeId)> {
        self.active.iter().enumerate().rev().map_while(|(place, node)| Some((place, (*node)?)))
    }

    pub fn last_active(&self, tag: Tag) -> Option<(usize, NodeId)> {
        self.recent().find(|&(_, node)| self.entries[node as usize].tag == tag)
    }

    fn place_of(&self, node: NodeId) -> Option<usize> {
        self.recent().find(|&(_, active)| active == node).map(|(place, _)| place)
    }

    /// Of elements that are just alike, only three stay active.
    pub fn push_formatting(&mut self, entry: Entry) {
        let is_alike = |&(_, node): &(usize, NodeId)| {
            let other = &self.entries[node as usize];
            let pairs = || self.attributes_of(other).iter().zip(self.attributes_of(&entry));
            (other.tag, other.attribute_count) == (entry.tag, entry.attribute_count)
                && pairs().all(|(a, b)| a.kind == b.kind && self.spelling(a) == self.spelling(b))
        };
        let third = self.recent().filter(is_alike).nth(2);
        if let Some((place, _)) = third {
            self.active.remove(place);
        }
        let node = self.push(entry);
        self.active.push(Some(node));
        if self.active.len() > 2 * MAX_DEPTH {
            self.passed = Some(Limit::Depth);
        }
    }

    /// Opens again the formatting elements that another element's end has closed.
    #[inline]
    pub fn reopen_formatting(&mut self) {
        if let Some(&Some(last)) = self.active.last()
            && self.depth_of(last).is_none()
        {
            let closed = self.recent().take_while(|&(_, node)| self.depth_of(node).is_none());
            for place in self.active.len() - closed.count()..self.active.len() {
                self.active[place] =
                    self.active[place].map(|node| self.push(self.entries[node as usize]));
            }
        }
    }

    /// Takes an element off the stack and the active list, wherever it is.
    pub fn forget(&mut self, node: NodeId) {
        if let Some(place) = self.place_of(node) {
            self.active.remove(place);
        }
        if let Some(depth) = self.depth_of(node) {
            self.open.remove(depth);
            self.restack(depth);
        }
    }

    /// The standard's adoption agency algorithm.
    pub fn end_formatting(&mut self, tag: Tag) {
        let current = self.current();
        if current.tag == tag && self.place_of(current.node).is_none() {
            self.open.pop();
            return;
        }
        for _ in 0..8 {
            let Some((place, element)) = self.last_active(tag) else {
                return self.end_inline(tag, b"");
            };
            let Some(depth) = self.depth_of(element) else { return self.forget(element) };
            if self.open[depth..].iter().any(|open| open.is(SCOPE)) {
                return;
            }
            let Some(block) = self.open[depth..].iter().position(|open| open.is(SPECIAL)) else {
                self.open.truncate(depth);
                self.active.remove(place);
                return;
            };
            self.move_block_out(depth, depth + block);
        }
    }

    /// Moves the open block at `block_depth` out of the formatting element at `depth`, and puts a
    /// copy of that element around the block's content.
    fn move_block_out(&mut self, depth: usize, block_depth: usize) {
        let (element, block) = (self.open[depth], self.open[block_depth]);
        let inner = self.open.split_off(block_depth + 1);
        let between = self.open.split_off(depth);
        let between = &between[1..between.len() - 1];
        let mut last_copy = None;
        for (index, open) in between.iter().enumerate() {
            let Some(place) = self.place_of(open.node) else { continue };
            if between.len() - index > 3 {
                self.active.remove(place);
            } else {
                last_copy = Some(self.push(self.entries[open.node as usize]));
                self.active[place] = last_copy;
            }
        }
        // The block's entry becomes the copy, so that its children need not be touched.
        let moved = self.push(self.entries[block.node as usize]);
        self.entries[block.node as usize] =
            Entry { parent: moved, end: 0, ..self.entries[element.node as usize] };
        self.is_shuffled = true;
        if self.form == Some(block.node) {
            self.form = Some(moved);
        }
        if let Some(place) = self.place_of(element.node) {
            self.active.remove(place);
            let after_copy = last_copy.and_then(|copy| self.place_of(copy)).map(|at| at + 1);
            self.active.insert(after_copy.unwrap_or(place), Some(block.node));
        }
        self.open.push(Open { node: block.node, ..element });
        self.open.extend(inner);
        self.restack(depth);
    }
}
