//! What the property tests of this module share.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

pub fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Up to `max` of the `|`-separated `pieces`, joined.
pub fn soup(pieces: &'static str, max: usize) -> impl Strategy<Value = String> {
    let piece = prop::sample::select(pieces.split('|').collect::<Vec<_>>());
    prop::collection::vec(piece, 0..max).prop_map(|pieces| pieces.concat())
}

// Pieces of HTML, for `soup`.
pub const TOKENS: &str = "<a href=|<A\nHREF = |<a/href=\"|<area href='|<a href=1>|<a href='2'>|<a |<p |\
    <span class=\"|<i x='| y=| href=|\"|\"|'|'|>|>|>|\">|'>|/>|/|=| |\t|\x0b|<|</|</p |</a>|<!|<?|3|é|\
    \0|&amp;|&copy|&#x41|-|<!--|-->|--!>|<![CDATA[|]]>|<!DOCTYPE |<b>|\
    a-name-that-is-longer-than-one-window|<a-name-that-is-longer-than-one-window |\
    some text that is long enough to carry a quote or a tag into the next block";
pub const TEXT_ELEMENTS: &str = "<script>|<SCRIPT |</script>|</script |</scripts>|<!--|-->|-|>|<|\
    <style>|</style>|<title>|</TITLE>|<textarea>|</textarea>|<xmp>|</xmp>|<iframe src=f>|</iframe>|\
    <noembed>|</noembed>|<script/>|<a href=1>|<a href=2>|<a href=3>|<a href=\"|\"|é &lt; |\
    some text that is long enough to carry a quote or a tag into the next block";
pub const FOREIGN: &str = "<svg>|<svg/>|</svg>|<math></math>|<g></g>|<br>|<style/><a href=1></a></style>|\
    <title><a href=2></a></title>|<script><a href=3></a></script>|<![CDATA[><a href=4></a>]]>|\
    <svg><foreignObject><xmp><a href=5></xmp></foreignObject>|<math><mi><xmp><a href=6></xmp></mi></math>";
