//! The pages of a shop's catalogue, as files.

use std::fs;
use std::path::Path;

const PAGES: usize = 2000;
const PRODUCTS: usize = 24;

/// The `[items]` table that `scrapy_items.py` matches.
pub const ITEMS: &str = "--set items.product.each=li.product --set items.product.name=h3 \
    --set items.product.price=.price --set items.product.stock=.stock \
    --set items.product.image=img@src";

pub fn write(root: &Path) {
    fs::create_dir_all(root).unwrap();
    let name = |page: usize| if page == 0 { "index.html".into() } else { format!("{page}.html") };
    let link = |page: usize| {
        format!("<li class=\"menu-item\"><a href=\"/{}\">Shelf {page}</a></li>\n", name(page))
    };
    for page in 0..PAGES {
        let product = |number: usize| {
            let stock =
                if number.is_multiple_of(7) { "" } else { "<p class=\"stock\">In stock</p>" };
            format!(
                "<li class=\"product card\"><div class=\"picture\"><img src=\"img/{number}.jpg\" alt=\"\"></div>\n\
                 <h3>Product {number}</h3><p class=\"summary\">{}</p>\n<div class=\"offer\">\
                 <span class=\"price\">{}.99</span>{stock}<button>Add to basket</button></div></li>\n",
                "A few words about it. ".repeat(6),
                number % 90,
            )
        };
        let products: String = (page * PRODUCTS..).take(PRODUCTS).map(product).collect();
        let menu: String =
            (0..20).chain((1..=8).map(|next| (8 * page + next) % PAGES)).map(link).collect();
        let html = format!(
            "<!doctype html><title>Shelf {page}</title><nav><ul>{menu}</ul></nav><main><ul>{products}</ul></main>"
        );
        fs::write(root.join(name(page)), html).unwrap();
    }
}
