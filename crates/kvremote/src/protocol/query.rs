//! The reads that a batch lacks, as steps of the script, and the answers to them.

use ahash::{AHashMap, AHashSet};
use kvengine::{Direction, Key, Set};
use redis::Value;

use super::{Kind, Place, Steps, score};
use crate::{Error, net::parse};

/// Above any rank or length, and exact as a Lua number.
pub const RANK_MAX: u64 = 1 << 48;
/// How many pages of bitmaps and sketches one round trip brings, and how many blocks in all.
const WHOLES_PER_TRIP: usize = 32;
const BLOCKS_PER_TRIP: usize = 4096;
/// A server's cursor is the number of a bucket, so it leaves the bits above these free.
const CURSOR_BITS: u32 = 40;

/// Any read but that of an element. Scores are given by their bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// A string or a document.
    Text,
    Len,
    Count {
        min: u64,
    },
    FromRank {
        direction: Direction,
        rank: u64,
        limit: u64,
    },
    After {
        direction: Direction,
        score: u64,
        member: Key,
        limit: u64,
    },
    Scan {
        cursor: u64,
        count: usize,
    },
    /// A page of all the blocks of a bitmap or sketch.
    Whole {
        cursor: u64,
    },
}

/// Elements with their values. A set's are empty, and a score is decimal text.
#[derive(Default)]
pub struct Page {
    pub items: Vec<(Vec<u8>, Vec<u8>)>,
    /// A scan's next cursor.
    pub next: u64,
}

pub enum Answer {
    Text(Option<Vec<u8>>),
    Number(u64),
    Page(Page),
}

/// One thing that the store said.
pub enum Fact<'a> {
    Element(&'a [u8], Option<&'a [u8]>),
    Answer(&'a Question, Answer),
}

/// Reads to be made in one round trip, each once.
#[derive(Default)]
pub struct Queries {
    elements: AHashMap<Place, Set>,
    questions: AHashSet<(Place, Question)>,
    wholes: usize,
    len: usize,
}

impl Queries {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn add_element(&mut self, place: &Place, element: &[u8]) {
        self.len += usize::from(self.elements.entry(place.clone()).or_default().insert(element));
    }

    pub fn add_question(&mut self, place: &Place, question: Question) {
        let is_whole = matches!(question, Question::Whole { .. });
        // An operation that bounds its work by what it finds asks for far too many when it finds
        // nothing. Any that it does need, it will ask for again.
        if !(is_whole && self.wholes == WHOLES_PER_TRIP)
            && self.questions.insert((place.clone(), question))
        {
            self.len += 1;
            self.wholes += usize::from(is_whole);
        }
    }

    /// Writes the reads for the server whose [run](crate::net::Link::run) this is.
    pub fn encode(&self, run: u64, steps: &mut Steps) {
        for (place, elements) in &self.elements {
            let elements: Vec<_> = elements.iter().collect();
            let elements: Vec<&[u8]> = elements.iter().map(|element| &**element).collect();
            steps.push_many(place.kind.pick("HMGET", "SMISMEMBER", "ZMSCORE"), place, &elements);
        }
        for (place, question) in &self.questions {
            let mut scan = |cursor, count: usize| {
                let arguments = (own_cursor(cursor, run), "COUNT", count.clamp(1, 1 << 30));
                steps.push(place.kind.pick("HSCAN", "SSCAN", "ZSCAN"), place, arguments);
            };
            match *question {
                Question::Scan { cursor, count } => scan(cursor, count),
                Question::Whole { cursor } => scan(cursor, BLOCKS_PER_TRIP / self.wholes),
                Question::Text => steps.push_bare("GET", place),
                Question::Len => steps.push_bare(place.kind.pick("HLEN", "SCARD", "ZCARD"), place),
                Question::Count { min } => {
                    steps.push("ZCOUNT", place, (score::text(f64::from_bits(min)), "+inf"));
                }
                Question::FromRank { direction, rank, limit } => {
                    steps.push("RANGE", place, (direction == Direction::Descending, limit, rank));
                }
                Question::After { direction, score, ref member, limit } => {
                    let position = (score::text(f64::from_bits(score)), &**member);
                    steps.push(
                        "RANGE",
                        place,
                        (direction == Direction::Descending, limit, position),
                    );
                }
            }
        }
    }

    /// Reads the replies to what [`encode`](Self::encode) wrote.
    pub fn decode(
        &self,
        run: u64,
        replies: Vec<Value>,
        mut learn: impl FnMut(&Place, Fact),
    ) -> Result<(), Error> {
        let mut replies = replies.into_iter();
        let mut next_reply = || replies.next().unwrap_or(Value::Okay);
        for (place, elements) in &self.elements {
            for some in Steps::split(&elements.iter().collect::<Vec<_>>()) {
                for (element, reply) in some.iter().zip(parse::<Vec<Value>>(next_reply())?) {
                    let bits;
                    let value = match &reply {
                        Value::BulkString(text) if place.kind == Kind::ZSet => {
                            bits = score::parse(text).map(score::value);
                            bits.as_ref().map(|bits| &bits[..])
                        }
                        Value::BulkString(value) => Some(&value[..]),
                        Value::Int(1) => Some(&[][..]),
                        _ => None,
                    };
                    learn(place, Fact::Element(element, value));
                }
            }
        }
        for (place, question) in &self.questions {
            let reply = next_reply();
            let items = |reply| match place.kind {
                Kind::Set => parse::<Vec<Vec<u8>>>(reply)
                    .map(|members| members.into_iter().map(|member| (member, vec![])).collect()),
                _ => parse(reply),
            };
            let answer = match question {
                Question::Text => Answer::Text(parse(reply)?),
                Question::Len | Question::Count { .. } => Answer::Number(parse(reply)?),
                Question::FromRank { .. } | Question::After { .. } => {
                    Answer::Page(Page { items: items(reply)?, next: 0 })
                }
                Question::Scan { .. } | Question::Whole { .. } => {
                    let (next, found) = parse(reply)?;
                    Answer::Page(Page { items: items(found)?, next: tagged_cursor(next, run) })
                }
            };
            learn(place, Fact::Answer(question, answer));
        }
        Ok(())
    }
}

/// Each run of a server orders a hash in its own way, so a cursor carries the run that gave it.
fn tagged_cursor(cursor: u64, run: u64) -> u64 {
    if cursor == 0 { 0 } else { (run | 1) << CURSOR_BITS | cursor }
}

/// The cursor to give this run. Another's starts the scan again, which repeats elements, as a scan
/// may, rather than skipping some.
fn own_cursor(tagged: u64, run: u64) -> u64 {
    let cursor = tagged & ((1 << CURSOR_BITS) - 1);
    if tagged_cursor(cursor, run) == tagged { cursor } else { 0 }
}
