//! What any thread can know of a connection, for `CLIENT LIST` and `CLIENT KILL`.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc, time::Instant};

use mio::net::TcpStream;
use parking_lot::Mutex;

/// The open connections, by id.
pub type Clients = Mutex<BTreeMap<u64, Arc<Client>>>;

pub struct Client {
    pub id: u64,
    /// `None` for a client in this process.
    pub stream: Option<TcpStream>,
    pub address: SocketAddr,
    pub local_address: SocketAddr,
    pub connected: Instant,
    pub activity: Mutex<Activity>,
}

/// As of the end of the connection's last turn.
pub struct Activity {
    pub name: String,
    pub library: String,
    pub library_version: String,
    pub at: Instant,
    pub command: &'static str,
    pub database: u8,
    pub resp3: bool,
    /// How many commands `MULTI` has queued.
    pub queued: Option<usize>,
    pub query_bytes: usize,
    pub unread_bytes: usize,
}

impl Client {
    pub(super) fn new(id: u64, stream: TcpStream) -> std::io::Result<Self> {
        let (address, local_address) = (stream.peer_addr()?, stream.local_addr()?);
        Ok(Self { address, local_address, stream: Some(stream), ..Self::unconnected(id) })
    }

    pub(super) fn unconnected(id: u64) -> Self {
        let address = SocketAddr::from(([0; 4], 0));
        let activity = Activity {
            name: String::new(),
            library: String::new(),
            library_version: String::new(),
            at: Instant::now(),
            command: "NULL",
            database: 0,
            resp3: false,
            queued: None,
            query_bytes: 0,
            unread_bytes: 0,
        };
        let connected = activity.at;
        Self {
            id,
            address,
            local_address: address,
            stream: None,
            connected,
            activity: Mutex::new(activity),
        }
    }

    /// Its line in `CLIENT LIST`. Clients parse every field, so those without meaning here are 0.
    pub fn describe(&self) -> String {
        let Self { id, address, local_address, connected, .. } = self;
        let activity = self.activity.lock();
        let Activity { name, library, library_version, command, database, .. } = &*activity;
        let (age, idle) = (connected.elapsed().as_secs(), activity.at.elapsed().as_secs());
        let (flags, multi) = activity.queued.map_or(('N', -1), |queued| ('x', queued as i64));
        let (query, unread) = (activity.query_bytes, activity.unread_bytes);
        let (total, protocol) = (query + unread, 2 + u8::from(activity.resp3));
        format!(
            "id={id} addr={address} laddr={local_address} fd=0 name={name} age={age} idle={idle} \
             flags={flags} db={database} sub=0 psub=0 ssub=0 multi={multi} qbuf={query} qbuf-free=0 \
             argv-mem=0 multi-mem=0 rbs=0 rbp=0 obl=0 oll=0 omem={unread} tot-mem={total} events=r \
             cmd={command} user=default redir=-1 resp={protocol} lib-name={library} \
             lib-ver={library_version}\n"
        )
    }
}
