//! Certificates that are not a public authority's, and what is said of each.

use std::io::{BufReader, Write};
use std::sync::Arc;

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd,
};
use rustls::{ServerConnection, StreamOwned};

use crate::cli_support::{Folder, Ran};
use crate::mock::{Listener, read_head, tls_config_with};

fn params(name: &str, hosts: &[&str], is_ca: bool) -> CertificateParams {
    let mut params =
        CertificateParams::new(Vec::from_iter(hosts.iter().map(|it| it.to_string()))).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = if is_ca { IsCa::Ca(BasicConstraints::Unconstrained) } else { IsCa::NoCa };
    params
}

fn serve(chain: &[&Certificate], key: &KeyPair) -> Listener {
    let config = Arc::new(tls_config_with(chain.iter().map(|it| it.der().clone()).collect(), key));
    Listener::new(move |stream| {
        let mut stream =
            StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), stream);
        read_head(&mut BufReader::new(&mut stream));
        stream.write_all(b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n")
    })
}

fn crawl(server: &Listener, trusted: Option<&Certificate>, flags: &str) -> Ran {
    let folder = Folder::new();
    let ca_file = trusted.map_or("", |certificate| {
        folder.write("ca.pem", certificate.pem());
        "--set fetch.ca_file=ca.pem"
    });
    folder.run(&format!("crawl https://{}/ -o out {ca_file} {flags}", server.address))
}

#[test]
fn a_certificate_that_the_user_names_is_accepted_and_no_other() {
    let key = KeyPair::generate().unwrap();
    let own = |hosts| params("localhost", hosts, true).self_signed(&key).unwrap();
    // The first is what `openssl req -x509` makes.
    let (nameless, named, misnamed) = (own(&[]), own(&["127.0.0.1"]), own(&["b.test"]));
    for certificate in [&nameless, &named] {
        let server = serve(&[certificate], &key);
        crawl(&server, Some(certificate), "").exits(0);
        for trusted in [None, Some(&misnamed)] {
            crawl(&server, trusted, "")
                .exits(1)
                .logs("is self-signed; name a copy of it in fetch.ca_file");
        }
    }
    crawl(&serve(&[&misnamed], &key), Some(&misnamed), "")
        .exits(1)
        .logs("is for b.test, not 127.0.0.1");
    let mut old = params("localhost", &[], true);
    old.not_after = date_time_ymd(2001, 2, 3);
    let old = old.self_signed(&key).unwrap();
    crawl(&serve(&[&old], &key), Some(&old), "").exits(1).logs("expired on 2001-02-03");
}

#[test]
fn a_chain_of_p521_keys_is_verified_and_a_gap_in_it_is_named() {
    let keys = [(); 3].map(|()| KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512).unwrap());
    let (top, middle) = (params("root", &[], true), params("intermediate", &[], true));
    let root = top.self_signed(&keys[0]).unwrap();
    let intermediate = middle.signed_by(&keys[1], &Issuer::from_params(&top, &keys[0])).unwrap();
    let own = params("site", &["127.0.0.1"], false);
    let own = own.signed_by(&keys[2], &Issuer::from_params(&middle, &keys[1])).unwrap();
    let (whole, alone) = (serve(&[&own, &intermediate], &keys[2]), serve(&[&own], &keys[2]));
    crawl(&whole, Some(&root), "").exits(0);
    crawl(&whole, None, "").exits(1).logs("an authority that is not trusted");
    crawl(&alone, Some(&root), "").exits(1).logs("without the intermediate");
    crawl(&alone, Some(&intermediate), "").exits(0);
}

#[test]
fn verify_tls_holds_for_one_host_alone() {
    let key = KeyPair::generate().unwrap();
    let certificate = params("other", &["b.test"], false).self_signed(&key).unwrap();
    let [server, other] = [(); 2].map(|()| serve(&[&certificate], &key));
    let flags = format!("--set hosts.\"{}\".verify_tls=false", server.address);
    crawl(&server, None, &flags).exits(0);
    crawl(&other, None, &flags).exits(1).logs("verify_tls = false");
}

#[test]
fn a_port_without_tls_is_named() {
    let server = Listener::new(|mut stream| {
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")?;
        std::io::copy(&mut stream, &mut std::io::sink()).map(drop)
    });
    crawl(&server, None, "--set fetch.retries=0").exits(1).logs("does not speak TLS on this port");
}
