//! What other hands do to a crawl's directory costs no data.

use std::fs;
use std::process::Child;

use crate::cli_support::{Folder, Ran, kill};
use crate::files::{Snapshot, edit, gzip};
use crate::mock::{Mock, Switch, links, wait_until};
use crate::support::records;

const PAGES: usize = 40;

/// A chain of pages, of which the middle one waits for the switch.
fn chain() -> (Mock, Switch) {
    let (release, released) = Switch::pair();
    let site = Mock::new(move |path, _| {
        let number: usize = path[1..].parse().unwrap_or(0);
        if number == PAGES / 2 {
            released.wait();
        }
        links([format!("/{}", (number + 1) % PAGES)])
    });
    (site, release)
}

/// Starts a crawl into `out`, and waits until it has saved the first half of the chain.
fn half_way(folder: &Folder, site: &Mock, flags: &str) -> Child {
    let child = folder.spawn(&format!("crawl {} -o out {flags}", site.url("/0")));
    let saved = || bloomcrawl::crawl::read_stats(&folder.path("out")).map(|it| it.urls.fetched);
    wait_until(|| saved().is_ok_and(|fetched| fetched == PAGES as u64 / 2));
    child
}

#[test]
fn a_crawl_follows_its_directory_and_leaves_the_old_name_alone() {
    let (folder, (site, release)) = (Folder::new(), chain());
    let child = half_way(&folder, &site, "--warc --set output.rotate_size=2000");
    fs::rename(folder.path("out"), folder.path("moved")).unwrap();
    let other = Mock::page("<a href=/a>");
    folder.run(&format!("crawl {} -o out", other.url("/"))).exits(0);
    let before = Snapshot::of(&folder.path("out"));

    release.turn_on();
    Ran::from(child).exits(0);
    assert!(Snapshot::of(&folder.path("out")) == before);
    for (name, pages) in [("out", 2), ("moved", PAGES)] {
        folder.run(&format!("crawl -o {name}")).exits(0).logs("Nothing was fetched");
        assert_eq!(records(&folder.path(name)).len(), pages);
    }
}

#[test]
fn a_crawl_whose_files_are_taken_from_under_it_is_no_success() {
    let changes: [fn(&Folder); 3] = [
        |folder| fs::remove_dir_all(folder.path("out")).unwrap(),
        |folder| folder.write("out/pages.jsonl", ""),
        |folder| {
            fs::copy(folder.path("out/pages.jsonl"), folder.path("copy")).unwrap();
            fs::rename(folder.path("copy"), folder.path("out/pages.jsonl")).unwrap();
        },
    ];
    for change in changes {
        let (folder, (site, release)) = (Folder::new(), chain());
        let child = half_way(&folder, &site, "--quiet");
        change(&folder);
        release.turn_on();
        Ran::from(child).exits(1).logs("while the crawl was");
    }
}

fn edit_text(folder: &Folder, change: impl FnOnce(String) -> String) {
    let text = fs::read_to_string(folder.path("out/pages.jsonl")).unwrap();
    folder.write("out/pages.jsonl", change(text));
}

#[test]
fn a_resume_cuts_nothing_that_it_did_not_write() {
    const WARC: &str = "out/warc/00000.warc.gz";
    type Change = fn(&Folder);
    let always: [(&str, Change); 6] = [
        ("pages.jsonl", |it| edit_text(it, |text| text.replace("\":", "\": "))),
        ("pages.jsonl", |it| edit_text(it, |text| text + "# checked by Ann\n")),
        ("pages.jsonl", |it| {
            edit_text(it, |text| text.lines().last().unwrap().to_owned() + "\n" + &text)
        }),
        ("00000.warc.gz", |it| edit(&it.path(WARC), |bytes| _ = bytes.splice(..0, gzip("a note")))),
        ("00000.warc.gz", |it| edit(&it.path(WARC), |bytes| bytes.truncate(100))),
        ("00001.warc.gz", |it| {
            it.write("out/warc/00001.warc.gz", gzip("WARC/1.0\r\nof another tool"))
        }),
    ];
    let after_an_end: [(&str, Change); 2] = [
        ("pages.jsonl", |it| edit_text(it, |text| text.repeat(2))),
        ("00000.warc.gz", |it| edit(&it.path(WARC), |bytes| bytes.extend_from_within(..))),
    ];
    for is_killed in [false, true] {
        let (folder, (site, release)) = (Folder::new(), chain());
        if is_killed {
            kill(&mut half_way(&folder, &site, "--warc"));
            edit(&folder.path("out/state/journal"), |bytes| bytes.extend([0; 9]));
        } else {
            folder.run(&format!("crawl {} -o out --warc --max-pages 9", site.url("/0"))).exits(0);
        }
        release.turn_on();
        let sound = Snapshot::of(&folder.path("out"));
        for (name, change) in always.iter().chain(after_an_end.iter().filter(|_| !is_killed)) {
            change(&folder);
            let changed = Snapshot::of(&folder.path("out"));
            folder.run("crawl -o out --max-pages 99").exits(1).logs(name);
            assert!(Snapshot::of(&folder.path("out")) == changed, "{name}");
            sound.restore(&folder.path("out"));
        }
        folder.run("crawl -o out --max-pages 99").exits(0);
        assert_eq!(records(&folder.path("out")).len(), PAGES);
    }
}
