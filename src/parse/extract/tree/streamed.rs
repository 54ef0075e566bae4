//! Content that React's server sends after the rest of the page, hidden, for a script to move.

use foldhash::HashMap;

use super::builder::Builder;
use super::{Attr, NodeId, Tag};

impl Builder {
    /// Shows each `<div hidden id="S:1">` before the `<template id="B:1">` that keeps its place.
    pub fn place_streamed(&mut self) {
        let (mut places, mut moves) = (HashMap::default(), Vec::new());
        for (entry, node) in self.entries.iter().zip(0 as NodeId..).filter(|(it, _)| it.is_hidden) {
            match (entry.tag, self.attr(entry, Attr::Id)) {
                (Tag::Template, Some([b'B' | b'P', b':', key @ ..])) => {
                    _ = places.insert(key, node)
                }
                (Tag::Div, Some([b'S', b':', key @ ..])) => moves.push((node, places.remove(key))),
                _ => {}
            }
        }
        for (node, place) in moves {
            self.entries[node as usize].is_hidden = false;
            if let Some(place) = place.filter(|&place| !self.is_within(place, node)) {
                self.entries[node as usize].parent = self.entries[place as usize].parent;
                self.entries[node as usize].end = place;
                self.is_shuffled = true;
            }
        }
    }

    /// Also true if `node` is too deep to tell.
    fn is_within(&self, mut node: NodeId, ancestor: NodeId) -> bool {
        for _ in 0..crate::parse::extract::MAX_DEPTH {
            node = self.entries[node as usize].parent;
            if node == 0 || node == ancestor {
                break;
            }
        }
        node != 0
    }
}
