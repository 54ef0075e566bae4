//! A rough web's name server, which answers over UDP as a recursive resolver does.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hickory_resolver::proto::op::{Edns, Message, Query, ResponseCode};
use hickory_resolver::proto::rr::rdata::{NS, SOA};
use hickory_resolver::proto::rr::{Name, RData, Record, RecordType};
use tokio::net::UdpSocket;

use super::HostKind;
use super::background::Background;
use super::network::NamedHosts;

const TTL_SECONDS: u32 = 300;

/// The queries for one name, by type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lookups {
    pub a: u64,
    pub aaaa: u64,
    pub other: u64,
}

pub(super) struct NameServer {
    hosts: Arc<NamedHosts>,
    latency: Duration,
    own_name: Name,
    is_failing: AtomicBool,
    lookups: Mutex<HashMap<String, Lookups>>,
}

impl NameServer {
    pub fn new(hosts: Arc<NamedHosts>, latency: Duration) -> Self {
        Self {
            hosts,
            latency,
            own_name: Name::from_ascii("ns.test.").expect("the name is valid"),
            is_failing: AtomicBool::new(false),
            lookups: Mutex::default(),
        }
    }

    /// It has a thread of its own, so that a busy web server delays and drops no query.
    pub fn spawn(self: Arc<Self>, socket: std::net::UdpSocket) -> io::Result<Background> {
        Background::spawn("practice-names", move || {
            tokio::spawn(self.serve(Arc::new(UdpSocket::from_std(socket)?)));
            Ok(())
        })
    }

    pub fn set_failing(&self, is_failing: bool) {
        self.is_failing.store(is_failing, Relaxed);
    }

    /// By name, in lower case and with no final dot.
    pub fn lookups(&self) -> MutexGuard<'_, HashMap<String, Lookups>> {
        self.lookups.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn serve(self: Arc<Self>, socket: Arc<UdpSocket>) {
        let mut packet = [0; 1500];
        loop {
            let Ok((length, client)) = socket.recv_from(&mut packet).await else { continue };
            let Some(reply) = self.reply(&packet[..length]) else { continue };
            let (socket, latency) = (Arc::clone(&socket), self.latency);
            tokio::spawn(async move {
                if !latency.is_zero() {
                    tokio::time::sleep(latency).await;
                }
                socket.send_to(&reply, client).await
            });
        }
    }

    fn reply(&self, packet: &[u8]) -> Option<Vec<u8>> {
        let request = Message::from_vec(packet).ok()?;
        let query = request.queries.first()?;
        let mut reply = Message::response(request.metadata.id, request.metadata.op_code);
        reply.metadata.recursion_desired = request.metadata.recursion_desired;
        reply.metadata.recursion_available = true;
        reply.edns = request.edns.as_ref().map(|_| Edns::new());
        reply.add_query(query.clone());

        let (code, answers) = self.look_up(query)?;
        reply.metadata.response_code = code;
        if answers.is_empty() && code != ResponseCode::ServFail {
            // The SOA record tells a client how long it may remember that there is nothing.
            let name = &self.own_name;
            let soa = SOA::new(name.clone(), name.clone(), 1, 3600, 600, 86_400, TTL_SECONDS);
            reply.add_authority(Record::from_rdata(Name::root(), TTL_SECONDS, RData::SOA(soa)));
        }
        let record = |data| Record::from_rdata(query.name.clone(), TTL_SECONDS, data);
        reply.add_answers(answers.into_iter().map(record));
        reply.to_vec().ok()
    }

    /// Counts a query, and returns its answer if it is to get one.
    fn look_up(&self, query: &Query) -> Option<(ResponseCode, Vec<RData>)> {
        let name = query.name.to_ascii().trim_end_matches('.').to_ascii_lowercase();
        let host = self.hosts.named(&name);
        self.count(name, query.query_type);
        if self.is_failing.load(Relaxed) {
            return Some((ResponseCode::ServFail, Vec::new()));
        }
        if query.name.is_root() {
            let server = RData::NS(NS(self.own_name.clone()));
            let answer = (query.query_type == RecordType::NS).then_some(server);
            return Some((ResponseCode::NoError, Vec::from_iter(answer)));
        }
        let Some(host) = host else { return Some((ResponseCode::NXDomain, Vec::new())) };
        let answers = match (self.hosts.kind(host), query.query_type) {
            (HostKind::LookupUnanswered, _) => return None,
            (HostKind::LookupFails, _) => return Some((ResponseCode::ServFail, Vec::new())),
            (HostKind::NoSuchName, _) => return Some((ResponseCode::NXDomain, Vec::new())),
            (_, RecordType::A) => vec![RData::A(self.hosts.ipv4(host).into())],
            (_, RecordType::AAAA) => {
                self.hosts.ipv6(host).map(|address| RData::AAAA(address.into())).collect()
            }
            _ => Vec::new(),
        };
        Some((ResponseCode::NoError, answers))
    }

    fn count(&self, name: String, query_type: RecordType) {
        let mut all = self.lookups();
        let lookups = all.entry(name).or_default();
        match query_type {
            RecordType::A => lookups.a += 1,
            RecordType::AAAA => lookups.aaaa += 1,
            _ => lookups.other += 1,
        }
    }
}
