//! Puts a built tree's entries in document order.

use super::{Entry, NodeId};

/// What `sort` takes for each entry while it runs.
pub const SORT_BYTES: usize = 3 * size_of::<NodeId>();

/// An entry's `end` is the sibling that it goes before, or 0 for one that is in turn.
pub fn sort(entries: &mut [Entry]) {
    // Id 0 is the root, which is no one's child, so it stands for none.
    let (mut last_child, mut previous) = (vec![0; entries.len()], vec![0; entries.len()]);
    for (id, entry) in entries.iter().enumerate().skip(1) {
        let link = match entry.end as usize {
            0 => &mut last_child[entry.parent as usize],
            sibling => &mut previous[sibling],
        };
        previous[id] = std::mem::replace(link, id as NodeId);
    }
    let mut waiting: Vec<NodeId> = vec![0];
    let mut next = 0;
    while let Some(id) = waiting.pop() {
        entries[id as usize].end = next;
        let mut child = last_child[id as usize];
        while child != 0 {
            entries[child as usize].parent = next;
            waiting.push(child);
            child = previous[child as usize];
        }
        next += 1;
    }
    for id in 0..entries.len() {
        while entries[id].end as usize != id {
            let place = entries[id].end as usize;
            entries.swap(id, place);
        }
    }
}

/// Sets where each entry's descendants end. Returns how many elements are nested at most.
pub fn measure(entries: &mut [Entry]) -> usize {
    let mut heights = vec![0u16; entries.len()];
    entries.iter_mut().zip(1..).for_each(|(entry, next)| entry.end = next);
    for id in (1..entries.len()).rev() {
        let Entry { parent, end, .. } = entries[id];
        let parent = parent as usize;
        entries[parent].end = entries[parent].end.max(end);
        heights[parent] = heights[parent].max(heights[id].saturating_add(1));
    }
    heights[0].into()
}
