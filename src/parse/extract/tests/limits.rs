use super::*;

const FORMS: [Content; 2] = [Content::Text, Content::Markdown];

#[test]
fn a_large_table_of_small_numbers_is_within_the_limits() {
    let html = format!("<table>{}", "<tr>\n<td>1</td>\n<td>2</td>\n</tr>\n".repeat(20_000));
    for form in FORMS {
        assert_eq!(content(&asking(form), &html).matches('2').count(), 20_000);
    }
}

#[test]
fn a_page_that_is_too_deep_still_gives_its_text() {
    for form in FORMS {
        for tag in ["<div>", "<b>", "<table><td>", "<svg>", "<ul><li>", "<form><div></form>"] {
            let html =
                format!("<title>no</title>a &amp; b<p>{}<script>no</script>c", tag.repeat(20_000));
            let extracted = extract(&asking(form), &html);
            assert_eq!(
                (extracted.limit, extracted.content.as_deref()),
                (Some(Limit::Depth), Some("a & b\n\nc")),
                "{tag}"
            );
        }
        for main in [false, true] {
            for (tags, count) in [
                ("<div>", 510),
                ("<blockquote>", 510),
                ("<ol><li>", 255),
                ("<table><th>", 127),
                ("<s>", 510),
                ("<sup>", 510),
            ] {
                assert!(
                    content(&ExtractOptions { main, ..asking(form) }, &(tags.repeat(count) + "x"))
                        .contains('x')
                );
            }
        }
        assert_eq!(extract(&asking(form), &"<div>".repeat(511)).limit, Some(Limit::Depth));
    }
}

#[test]
fn unclosed_tags_and_many_blocks_are_within_the_limits() {
    for (start, item) in [
        ("", "<p>some words"),
        ("<ul>", "<li>some words"),
        ("<table>", "<tr><td>some words<td>and some more"),
    ] {
        let html = format!("{start}{}", item.repeat(20_000));
        for form in FORMS {
            assert_eq!(content(&asking(form), &html).matches("some words").count(), 20_000);
        }
        assert!(
            content(&ExtractOptions { main: true, ..asking(Content::Text) }, &html)
                .contains("some words")
        );
    }
}

#[test]
fn pages_that_multiply_give_only_their_text() {
    let numbered = |make: fn(usize) -> String, count| (0..count).map(make).collect::<String>();
    let reopened =
        format!("<p>{}{}", numbered(|n| format!("<b class={n}>"), 200), "<p>x".repeat(9000));
    let attributes = format!("<p {}>x", "class ".repeat(100_000));
    let ragged = format!("<table><tr>{}{}", "<th>x".repeat(2000), "<tr>".repeat(2000));
    let spanned =
        format!("<table><tr><th rowspan=0>{}{}", "x".repeat(9000), "<tr><td>1<td>2".repeat(9000));
    let indented = format!("{}<pre>{}", "<blockquote>".repeat(100), "x\n".repeat(50_000));
    let broken = format!("{}{}", "<blockquote>".repeat(400), "x<br>".repeat(50_000));
    for html in [reopened, attributes, ragged, spanned, indented, broken] {
        let extracted = extract(&asking(Content::Markdown), &html);
        assert_eq!(extracted.limit, Some(Limit::Size), "{}", &html[..40]);
        assert_eq!(extracted.content.unwrap().matches('x').count(), html.matches('x').count());
    }
    let nested = "<div>".repeat(500) + &"x".repeat(500_000);
    let siblings = "<p>x".repeat(50_000);
    for (selector, html) in [("div", &nested), ("div:contains(y)", &nested), ("h1 ~ p", &siblings)]
    {
        let options = ExtractOptions {
            fields: vec![field("all", selector, true)],
            ..ExtractOptions::default()
        };
        assert_eq!(extract(&options, html).limit, Some(Limit::Size), "{selector}");
    }
}

#[test]
fn plain_text_is_the_same_wherever_the_chunks_are_cut() {
    let html = format!("<p>1. {}<style>no</style>", "é&lt;b&gt;* ".repeat(20_000));
    let extractor = Extractor::new(&asking(Content::Markdown)).unwrap();
    let read = |size, memory| {
        let mut text = extractor.flat_text(UTF_8, memory).unwrap();
        html.as_bytes().chunks(size).for_each(|chunk| text.push(chunk));
        text.finish()
    };
    for size in [999, 70_001, usize::MAX] {
        assert!(read(size, u64::MAX) == (markdown(&html), true), "{size}");
    }
    let (start, is_whole) = read(999, 500_000);
    assert!(!is_whole && !start.is_empty() && markdown(&html).starts_with(&start[..1000]));
}
