//! Formatting elements, such as `b` and `a`, whose tags may overlap other elements'.

use super::builder::{Builder, Open};
use super::category::*;
use super::{Entry, NodeId, Tag};
use crate::parse::extract::{Limit, MAX_DEPTH};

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
