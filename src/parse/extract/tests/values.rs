use serde_json::json;

use super::*;

fn with_fields(fields: Vec<Field>) -> ExtractOptions {
    ExtractOptions { fields, ..ExtractOptions::default() }
}

fn rows(each: &str, selectors: &[&str], html: &str) -> Value {
    let fields = selectors.iter().zip('a'..).map(|(it, name)| field(&name.to_string(), it, false));
    let items = vec![Item { name: "row".into(), each: each.into(), fields: fields.collect() }];
    extract(&ExtractOptions { items, ..ExtractOptions::default() }, html).items.unwrap()["row"]
        .take()
}

fn metadata(html: &str) -> Value {
    json!(extract(&ExtractOptions { metadata: true, ..ExtractOptions::default() }, html).metadata)
}

#[test]
fn fields_take_text_or_attributes() {
    let html = "<span class=price> 5<sup>99</sup> <b>€</b></span><del class=price>6</del><img><img SRC=a><img src=b>\
        <a href='mailto:x@y'>mail</a><script type=application/ld+json>{\"a\":  \"&amp;\"}</script>\
        <svg viewBox=1><use xlink:href=#u /></svg>";
    let fields = vec![
        field("prices", ".price", true),
        field("images", "img@src", true),
        field("image", "img @SRC", false),
        field("mail", "a[href$='x@y']", false),
        field("data", "script", false),
        field("use", "svg[viewBox] use@href", false),
        field("missing", "h1", false),
        field("none", "h1", true),
    ];
    assert_eq!(
        Value::from(extract(&with_fields(fields), html).fields),
        json!({"prices": ["5^99 €", "6"], "images": ["a", "b"], "image": "a", "mail": "mail",
               "data": "{\"a\":  \"&amp;\"}", "use": "#u", "none": []})
    );
}

#[test]
fn a_selector_picks_the_cell_after_a_label() {
    let html = "<table><tr><th>Price (net)<td>4<tr><th> Price\n<td>5<tr><th>\"Tax\" @<td>1</table>";
    for (selector, wanted) in [
        ("th:contains('Price') + td", "4"),
        ("th:text-is(Price) + td", "5"),
        ("tr:has(> th:contains('\"Tax\" @')) > td:not(:contains('2'))", "1"),
    ] {
        assert_eq!(
            extract(&with_fields(vec![field("a", selector, false)]), html).fields.unwrap()["a"],
            wanted
        );
    }
}

#[test]
fn a_bad_selector_is_named() {
    let nested = ":not(".repeat(5000);
    for selector in
        ["p >", "", "@src", "a@", "p::text", "//div", "p:contains()", "p:contains(a b)", &nested]
    {
        let error =
            Extractor::new(&with_fields(vec![field("price", selector, false)])).err().unwrap();
        assert!(error.to_string().starts_with(&format!("the field `price` has `{selector}`")));
    }
}

#[test]
fn an_item_is_a_row_with_every_field() {
    let shop = "<div><ul><li id=1><h3>A</h3><a href=a></a><span>2 left</span><img src=data:, data-src=/i>\
        <li><h3>B</h3><div><span>x</span></div></ul></div>";
    assert_eq!(
        rows("li", &["li h3", "a@href", "> span", "@id", "div span", "img@src"], shop),
        json!([
            {"a": "A", "b": "https://example.com/docs/a", "c": "2 left", "d": "1", "e": null, "f": "https://example.com/i"},
            {"a": "B", "b": null, "c": null, "d": null, "e": "x", "f": null},
        ])
    );
    assert_eq!(
        rows("dt", &[":scope", "~ dd"], "<dl><dt>a<dt>b<dd>2</dl>"),
        json!([{"a": "a", "b": null}, {"a": "b", "b": "2"}])
    );
    assert_eq!(
        rows("a", &["a@href", "a"], "<a href=/x>y</a>"),
        json!([{"a": "https://example.com/x", "b": null}])
    );
}

#[test]
fn metadata_comes_from_every_kind_of_markup() {
    let html = r##"<meta name=Description content=" A  page "><meta property=og:image content=a><meta property=og:image content=b>
        <script type="application/ld+json">//<![CDATA[
        {"@graph": [{"@type": "Article", "author": [{"@id": "#k"}, "Lee"], "datePublished": "2020-01-02",},
                    {"@id": "#k", "name": "Kim\'s
pen"}]}; //]]></script><script type=application/ld+json>{oops</script>
        <p itemscope itemtype=T itemref=r id=p><a itemprop="url same" href=u></a><b id=s itemprop=self itemscope itemref=s>x</b></p>
        <time id=r itemprop=day datetime=2021>then</time>"##;
    let url = "https://example.com/docs/u";
    assert_eq!(
        metadata(html),
        json!({
            "description": "A page", "author": "Kim's pen; Lee", "published": "2020-01-02",
            "opengraph": {"og:image": ["a", "b"]},
            "json_ld": [{"@graph": [
                {"@type": "Article", "author": [{"@id": "#k"}, "Lee"], "datePublished": "2020-01-02"},
                {"@id": "#k", "name": "Kim's\npen"},
            ]}],
            "microdata": [{"type": "T", "properties": {"url": url, "same": url, "self": {"value": "x"}, "day": "2021"}}],
        })
    );
    assert_eq!(metadata("<p>nothing"), json!({}));
}

#[test]
fn metadata_is_never_too_deep_to_read_back() {
    let script = |depth| {
        format!(
            "<script type=application/ld+json>{}1{}</script>",
            "{\"a\":".repeat(depth),
            "}".repeat(depth)
        )
    };
    let html =
        script(64) + &script(127) + &"<div itemscope itemprop=a><i itemprop=a></i>".repeat(200);
    let read_back: Metadata = serde_json::from_str(&metadata(&html).to_string()).unwrap();
    assert_eq!((read_back.json_ld.len(), read_back.microdata.len()), (1, 1));
}
