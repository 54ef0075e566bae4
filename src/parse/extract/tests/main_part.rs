use super::*;

fn page(sentence: &str) -> String {
    let menu: String = (1..9).map(|n| format!("<li><a href=/{n}>Menu {n}</a>")).collect();
    let prose = format!("<p>{}</p>", sentence.repeat(4));
    format!(
        "<!doctype html><title>On tides - Coast</title><header><a href=/>Coast</a><nav><ul>{menu}</ul></nav></header>\
         <div class=cookie-banner>We use cookies. <button>Accept</button></div>\
         <main><article><h1>On tides<a href=#top>¶</a></h1>{prose}<h2>Heights</h2>{prose}<img src=/tide.png>\
         <table><tr><th>Port<th>Metres<tr><td>Brest<td>7</table><pre>tide --now</pre>{prose}</article>\
         <section id=comments><h3>3 comments</h3><div class=comment><p>Thanks, nice post!</div></section></main>\
         <footer><p>© Coast. All rights reserved.<ul>{menu}</ul></footer>"
    )
}

#[test]
fn an_article_keeps_its_structure_and_nothing_around_it_in_any_language() {
    for sentence in [
        "The moon pulls the sea toward it, and so the water rises twice a day. ",
        "Луна притягивает море, и поэтому вода поднимается дважды в сутки. ",
        "月が海を引き寄せるため、水位は一日に二回上がります。",
        "يجذب القمر البحر نحوه، ولذلك يرتفع الماء مرتين في اليوم. ",
    ] {
        let prose = sentence.repeat(4);
        let prose = prose.trim();
        assert_eq!(
            content(&ExtractOptions { main: true, ..asking(Content::Markdown) }, &page(sentence)),
            format!(
                "# On tides\n\n{prose}\n\n## Heights\n\n{prose}\n\n![](https://example.com/tide.png)\n\n\
                 | Port | Metres |\n| - | - |\n| Brest | 7 |\n\n```\ntide --now\n```\n\n{prose}"
            )
        );
    }
}

#[test]
fn select_and_drop_override_the_choice() {
    let options = |select: &str| ExtractOptions {
        main: true,
        select: Some(select.into()),
        drop: vec!["h2, h3".into()],
        ..asking(Content::Text)
    };
    let html = page("The moon pulls the sea toward it, and so the water rises twice a day. ");
    assert_eq!(content(&options("#comments"), &html), "Thanks, nice post!");
    let chosen = content(&options("#none"), &html);
    assert!(
        chosen.starts_with("On tides\n") && !chosen.contains("Heights") && !chosen.contains("Menu")
    );
}

#[test]
fn a_page_with_little_in_it_keeps_that() {
    let options = ExtractOptions { main: true, ..asking(Content::Markdown) };
    check(
        |html| content(&options, html),
        [("", ""), ("Hello", "Hello"), ("<img src=/a>", "![](https://example.com/a)")],
    );
}
