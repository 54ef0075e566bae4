//! Documents that declare no charset, through a whole crawl.

use bloomcrawl::output::Content;
use encoding_rs::{EUC_KR, Encoding, GBK, SHIFT_JIS, UTF_8, WINDOWS_1251, WINDOWS_1252};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

use crate::mock::{Mock, html, links, typed};
use crate::mock_crawl::crawl;

/// An encoding, a word and a sentence.
const LANGUAGES: [(&Encoding, &str, &str); 6] = [
    (GBK, "新闻中心", "今天的天气很好，我们一起去公园散步，然后回家吃饭。"),
    (SHIFT_JIS, "お知らせ", "今日は天気が良いので、みんなで公園へ散歩に行きました。"),
    (EUC_KR, "공지사항", "오늘은 날씨가 좋아서 우리는 함께 공원에 산책하러 갔습니다."),
    (WINDOWS_1251, "Новости", "Сегодня хорошая погода, и мы вместе идём гулять в парк."),
    (WINDOWS_1252, "Actualités", "L’été dernier, nous sommes allés à la forêt près du château."),
    (UTF_8, "Ειδήσεις", "Σήμερα ο καιρός είναι καλός και πάμε μαζί στο πάρκο."),
];

fn escaped(text: &str, encoding: &'static Encoding) -> String {
    percent_encode(&encoding.encode(text).0, NON_ALPHANUMERIC).to_string()
}

#[test]
fn an_undeclared_page_gives_its_title_content_and_links() {
    for (encoding, word, sentence) in LANGUAGES {
        let script = "var a = 1;\n".repeat(2000);
        let page = format!(
            "<title>{word}</title><a href='/{word}?q={word}'></a><script>{script}</script><p>{sentence}"
        );
        let site = Mock::page(encoding.encode(&page).0);
        let crawled = crawl(site.url("/"), |options| options.output.content = Content::Text);
        let page = crawled.page("/");
        assert_eq!(page.title.as_deref(), Some(word), "{encoding:?}");
        assert_eq!(page.content.as_deref().map(str::trim), Some(sentence));
        site.got(&format!("/ /{}?q={}", escaped(word, UTF_8), escaped(word, encoding)));
    }
}

#[test]
fn an_undeclared_style_sheet_or_sitemap_gives_its_urls() {
    for (encoding, word, sentence) in LANGUAGES {
        let name = sentence.replace(' ', "-").replace(',', "");
        let wanted = format!("/ /s.css /sitemap.xml /{}.png /{}", escaped(word, UTF_8), {
            escaped(&name, UTF_8).replace("%2E", ".").replace("%2D", "-")
        });
        let site = Mock::new(move |path, request| {
            let sheet = format!("p {{ background: url({word}.png) }} /* {sentence} */");
            let map = format!("<urlset><url><loc>http://{}/{name}</loc></url>", request.host());
            match path {
                "/" => html("<link rel=stylesheet href=s.css>"),
                "/s.css" => typed("text/css", encoding.encode(&sheet).0),
                "/sitemap.xml" => typed("text/xml", encoding.encode(&map).0),
                _ => links([""; 0]),
            }
        });
        crawl(site.url("/"), |options| {
            (options.scope.assets, options.scope.sitemaps) = (Some(true), true);
        });
        site.got(&wanted);
    }
}

#[test]
fn a_style_sheet_is_read_in_the_charset_that_it_declares() {
    let site = Mock::new(|path, _| match path {
        "/" => html("<link rel=stylesheet href=a.css><link rel=stylesheet href=b.css>"),
        "/a.css" => typed("text/css; charset=koi8-r", b"@import 'a\xd1';"),
        "/b.css" => typed("text/css", b"@charset \"iso-8859-7\"; @import 'b\xe1';"),
        _ => html(""),
    });
    crawl(site.url("/"), |options| options.scope.assets = Some(true));
    site.got(&format!("/ /a.css /b.css /{} /{}", escaped("aя", UTF_8), escaped("bα", UTF_8)));
}
