//! A client that hides nothing of what a server sends.

use std::{
    fmt,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

/// A reply, with the byte that opened it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reply {
    Line(char, String),
    Bulk(Vec<u8>),
    Items(char, Vec<Reply>),
}

/// A bulk string is bare; other lines keep their first byte; arrays, sets and maps are in `[]`,
/// `~[]` and `%[]`.
impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(kind, text) => write!(f, "{kind}{text}"),
            Self::Bulk(bytes) => write!(f, "{}", bytes.escape_ascii()),
            Self::Items(kind, items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(f, "{}[{}]", kind.to_string().replace('*', ""), items.join(" "))
            }
        }
    }
}

impl Reply {
    pub fn items(&self) -> &[Self] {
        if let Self::Items(_, items) = self { items } else { &[] }
    }

    /// With its items in order, taken `together` at a time.
    pub fn sorted(self, together: usize) -> Self {
        let Self::Items(kind, items) = self else { return self };
        let mut groups: Vec<_> = items.chunks(together).collect();
        groups.sort();
        Self::Items(kind, groups.concat())
    }
}

pub fn encode(words: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut request = format!("*{}\r\n", words.len()).into_bytes();
    for word in words.iter().map(AsRef::as_ref) {
        request.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
    }
    request
}

pub struct Client(pub BufReader<TcpStream>);

impl Client {
    pub fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub fn read(&mut self) -> Reply {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        let line = line.strip_suffix("\r\n").expect("the server answers");
        let (kind, text) = (line.chars().next().unwrap(), &line[1..]);
        match (kind, text.parse::<usize>()) {
            ('$' | '=', Ok(len)) => {
                let mut bytes = vec![0; len + 2];
                self.0.read_exact(&mut bytes).unwrap();
                assert_eq!(bytes.split_off(len), b"\r\n");
                Reply::Bulk(bytes)
            }
            ('*' | '~', Ok(len)) => Reply::Items(kind, (0..len).map(|_| self.read()).collect()),
            ('%', Ok(len)) => Reply::Items(kind, (0..len * 2).map(|_| self.read()).collect()),
            _ => Reply::Line(kind, text.into()),
        }
    }

    pub fn call(&mut self, words: &[impl AsRef<[u8]>]) -> Reply {
        self.send(encode(words));
        self.read()
    }

    /// Every key of the first databases, with its expiry and contents, in a form that compares.
    /// `strings` is the command that shows a string.
    pub fn dump(&mut self, strings: impl Fn(&[u8]) -> &'static str) -> Vec<String> {
        let mut lines = Vec::new();
        for database in ["0", "1", "2"] {
            self.call(&["SELECT", database]);
            for key in self.call(&["KEYS", "*"]).sorted(1).items() {
                let Reply::Bulk(name) = key else { panic!("{key} is no key") };
                let mut ask = |command: &str| {
                    let mut words: Vec<_> = command.split(' ').map(str::as_bytes).collect();
                    words.insert(1, name);
                    self.call(&words)
                };
                let contents = match &*ask("TYPE").to_string() {
                    "+hash" => ask("HGETALL").sorted(2),
                    "+set" => ask("SMEMBERS").sorted(1),
                    "+zset" => ask("ZRANGE 0 -1 WITHSCORES"),
                    _ => ask(strings(name)),
                };
                lines.push(format!("{database} {key} {contents} until {}", ask("PEXPIRETIME")));
            }
        }
        lines
    }

    /// Sends `bytes`, and gives all that the server says before it hangs up.
    pub fn last_words(mut self, bytes: impl AsRef<[u8]>) -> String {
        let mut words = Vec::new();
        // Either may meet a reset, if the server hangs up on unread input.
        let _ = self.0.get_mut().write_all(bytes.as_ref());
        if let Err(error) = self.0.read_to_end(&mut words) {
            assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
        }
        String::from_utf8_lossy(&words).trim_end().into()
    }

    /// Sends an inline command.
    pub fn ask(&mut self, command: &str) -> String {
        self.send(format!("{command}\r\n"));
        self.read().to_string()
    }

    /// Runs lines of `command => reply`, where a reply that ends in `…` need only start so.
    #[track_caller]
    pub fn check(&mut self, script: &str) {
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (command, expected) = line.split_once(" =>").unwrap();
            let (reply, expected) = (self.ask(command), expected.trim());
            let starts_so =
                expected.strip_suffix('…').is_some_and(|start| reply.starts_with(start));
            assert!(reply == expected || starts_so, "{command} gave {reply}, not {expected}");
        }
    }
}
