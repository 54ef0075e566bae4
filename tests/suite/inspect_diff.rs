use serde_json::json;

use crate::cli_support::Folder;
use crate::inspect_support::{Site, json_lines};

fn lines(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn each_kind_of_change_is_found_and_nothing_else() {
    let (site, folder) = (Site::start(), Folder::new());
    let kept = "/edited /removed /mended /moved /locked";
    site.links("/", &format!("{kept} /same?utm_source=a /dropped"))
        .html("/same?utm_source=a", "same")
        .html("/same?utm_source=b", "same")
        .html("/edited", "one")
        .html("/removed", "")
        .html("/locked", "")
        .links("/dropped", "/child")
        .html("/child", "")
        .redirect("/moved", "/edited");
    site.crawl(&folder, "old", "");
    site.links("/", &format!("{kept} /same?utm_source=b /added"))
        .html("/added", "")
        .html("/edited", "two")
        .status("/removed", 404)
        .status("/locked", 403)
        .html("/mended", "")
        .redirect("/moved", "/added");
    site.crawl(&folder, "new", "--set output.compress=true");
    let changes = [
        "new /added (200)",
        "gone /child (unlinked)",
        "gone /dropped (unlinked)",
        "gone /removed (200 -> 404)",
        "status /locked (200 -> 403)",
        "status /mended (404 -> 200)",
        "content / (content_hash)",
        "content /edited (content_hash)",
        "content /moved (redirect_to)",
    ];
    assert_eq!(lines(&site.ask(&folder, "diff old new")), changes);
    let removed = json!({"url": "/removed", "change": "gone", "old": {"status": 200}, "new": {"status": 404}});
    assert_eq!(json_lines(&site.ask(&folder, "diff old new --json"))[3], removed);
    folder
        .run("diff old new")
        .logs("1 new, 3 gone, 2 changed in status, 3 in content, 0 unchecked, 1 ");
    assert_eq!(site.ask(&folder, "diff new new"), "");
}

#[test]
fn what_the_newer_crawl_could_not_see_is_not_called_gone() {
    let (site, folder) = (Site::start(), Folder::new());
    site.links("/", "/a").links("/a", "/b").links("/b", "/c").html("/c", "");
    site.crawl(&folder, "old", &format!("{}/seed", site.origin));
    let diff = |name: &str, flags| {
        site.crawl(&folder, name, flags);
        lines(&site.ask(&folder, &format!("diff old {name}")))
    };
    let behind = |first| {
        let [b, c] = ["unchecked /b (referrer_unread)", "unchecked /c (referrer_unread)"];
        [first, b, c, "unchecked /seed (not_a_seed)"]
    };
    assert_eq!(diff("shallow", "--max-depth 0"), behind("unchecked /a (too_deep)"));
    let stopped = diff("stopped", "--max-pages 1");
    assert_eq!(stopped[..2], ["unchecked /a (queued)", "unchecked /b (unfinished)"]);
    site.status("/a", 500);
    assert_eq!(diff("failing", ""), behind("status /a (200 -> 500)"));
    folder.run("diff stopped old").exits(0).logs("the older crawl is not finished");
}

#[test]
fn a_parameter_that_either_crawl_ignores_is_ignored() {
    let (site, folder) = (Site::start(), Folder::new());
    site.links("/", "/a?session=1").crawl(&folder, "old", "");
    site.links("/", "/a?session=2").crawl(&folder, "new", "--set scope.ignore_params=['session']");
    assert_eq!(lines(&site.ask(&folder, "diff old new")), ["content / (content_hash)"]);
}
