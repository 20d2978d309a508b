//! Random commands, valid and not, on so few keys that types and sizes keep changing.

use fastrand::Rng;

/// `$name` stands for one of that name's [`CHOICES`]. A final `?` leaves it out half the time, and
/// `+` repeats it, now and then enough to outgrow the compact encodings.
const COMMANDS: &str = "\
    APPEND $k $v; DECR $k; DECRBY $k $i; GET $k; GETDEL $k; GETEX $k $life?; GETRANGE $k $r $r; \
    GETSET $k $v; INCR $k; INCRBY $k $i; INCRBYFLOAT $k $long; MGET $k+; MSET $k $v $k $v; \
    MSETNX $k $v $k $v; PSETEX $k $ttl $v; SET $k $v; SET $k $v $set? $set? $life?; SETEX $k $ttl $v; \
    SETNX $k $v; SETRANGE $k $r $v; STRLEN $k; SUBSTR $k $r $r; LCS $k $k $lcs? $lcs? $lcs?; \
    HDEL $k $m+; HEXISTS $k $m; HGET $k $m; HGETALL $k; HINCRBY $k $m $i; HINCRBYFLOAT $k $m $long; \
    HKEYS $k; HLEN $k; HMGET $k $m+; HMSET $k $field+; HRANDFIELD $k $picks? WITHVALUES?; \
    HSCAN $k 0 COUNT 100000 $match?; HSET $k $field+; HSETNX $k $m $v; HSTRLEN $k $m; HVALS $k; \
    SADD $k $m+; SADD $k $m+; SCARD $k; SDIFF $k+; SDIFFSTORE $k $k+; SINTER $k+; \
    SINTERCARD $some $limit?; SINTERSTORE $k $k+; SISMEMBER $k $m; SMEMBERS $k; SMISMEMBER $k $m+; \
    SMOVE $k $k $m; SPOP $k $all; SRANDMEMBER $k $picks?; SREM $k $m+; SSCAN $k 0 COUNT 100000 $match?; \
    SUNION $k+; SUNIONSTORE $k $k+; \
    ZADD $k $scored+; ZADD $k $scored+; ZADD $k $zadd $zadd? $scored; ZCARD $k; ZCOUNT $k $s $s; \
    ZDIFF $some WITHSCORES?; ZDIFFSTORE $k $some; ZINCRBY $k $f $m; ZINTER $weighted $agg? WITHSCORES?; \
    ZINTERCARD $some $limit?; ZINTERSTORE $k $weighted $agg?; ZMPOP $some $end $count?; ZMSCORE $k $m+; \
    ZPOPMAX $k $r?; ZPOPMIN $k $r?; ZRANDMEMBER $k $picks? WITHSCORES?; \
    ZRANGE $k $r $r REV? $page? WITHSCORES?; ZRANGE $k $s $s BYSCORE REV? $page? WITHSCORES?; \
    ZRANGEBYSCORE $k $s $s $page? WITHSCORES?; ZRANGESTORE $k $k $r $r REV?; \
    ZRANGESTORE $k $k $s $s BYSCORE REV? $page?; ZRANK $k $m WITHSCORE?; ZREM $k $m+; \
    ZREMRANGEBYRANK $k $r $r; ZREMRANGEBYSCORE $k $s $s; ZREVRANGE $k $r $r WITHSCORES?; \
    ZREVRANGEBYSCORE $k $s $s WITHSCORES? $page?; ZREVRANK $k $m WITHSCORE?; \
    ZSCAN $k 0 COUNT 100000 $match?; ZSCORE $k $m; ZUNION $weighted $agg? WITHSCORES?; \
    ZUNIONSTORE $k $weighted $agg?; \
    ZADD names $named+; ZLEXCOUNT names $l $l; ZRANGE names $l $l BYLEX REV? $page? WITHSCORES?; \
    ZRANGEBYLEX names $l $l $page?; ZREVRANGEBYLEX names $l $l $page?; ZREMRANGEBYLEX names $l $l; \
    ZRANGESTORE $k names $l $l BYLEX REV? $page?; SADD one a; SPOP one $r?; $fleeting; \
    BITCOUNT $k $span?; BITFIELD $k $bitfield+; BITFIELD_RO $k $bitfield; BITOP $op $k $k+; \
    BITPOS $k $bit $from?; GETBIT $k $offset; SETBIT $k $offset $bit; SETBIT $k $offset $bit; \
    PFADD $h $m+; PFADD $h; PFCOUNT $h+; PFCOUNT $h $k; PFMERGE $h $h+; PFMERGE $h $k?; TYPE $h; DEL $h; \
    SADD $h $m; \
    COPY $k $k $db? REPLACE?; DEL $k $k?; EXISTS $k+; EXPIRE $k $ttl $has?; EXPIRE $k @ $if; EXPIREAT $k $at $if? $if?; \
    EXPIRETIME $k; KEYS $pattern; MOVE $k $index; PERSIST $k; PEXPIRE $k $ttl $has?; PEXPIRE $k @ $if; \
    PEXPIREAT $k $at $if?; PEXPIRETIME $k; PTTL $k; RENAME $k $k; RENAMENX $k $k; \
    SCAN 0 COUNT 100000 $match? $type?; TOUCH $k+; TTL $k; TYPE $k; UNLINK $k; \
    MULTI; EXEC; EXEC; EXEC; DISCARD; WATCH $k+; UNWATCH; PING $v?; ECHO $v; $rare";

/// Choices are split at `|`. `#` is a number below 1,000, `%` is `#` itself, `@` is a
/// lifetime far from any other, and `_` is the empty word.
const CHOICES: &[(&str, &str)] = &[
    ("k", "k0|k1|k2|k3|k4|k5|k6|k7"),
    ("h", "h0|h1|h2"),
    ("m", "a|b|c|ab|_|0|1|2|007|-1|#|#|m#|4294967296|9223372036854775807|é\r\n"),
    ("v", "x|hello|_|0|1|-5|10|1.5|#|007|+1|9223372036854775807|-9223372036854775808|\0\u{7f}ÿ"),
    ("i", "1|-1|0|#|-#|9223372036854775807|-9223372036854775808|9223372036854775808|1.5"),
    (
        "f",
        "0|1|2|3|-1|1.5|-2.25|#|#.5|inf|-inf|+inf|1e3|.5|0.1|1e-7|1.5e300|12345678901234567890|0x10|nan|1e999|_",
    ),
    ("long", "0.1|0.2|-0.3|1|#.#|-#.#|1e3|1e25|1e-20|5.0e-3|0x1p4|inf|nan|1e9999|_"),
    ("r", "0|0|1|2|5|-1|-1|-2|-5|100|-100|#|-#"),
    ("s", "-inf|+inf|$f|$f|(0|(1|(3|(inf|(|#"),
    ("l", "-|+|[a|(a|[b|(c|[1|(m5|[|(|a"),
    ("field", "$m $v"),
    ("scored", "1 $m|2 $m|# $m|# $m|#.25 $m|-# $m|inf $m|-inf $m"),
    ("named", "0 $m"),
    ("zadd", "NX|XX|GT|LT|CH|INCR|INCR"),
    ("set", "NX|XX|GET|KEEPTTL"),
    ("life", "EX $ttl|PX $ttl|EXAT $at|PXAT $at|PERSIST"),
    ("ttl", "100000000|200000000|0|-1|9223372036854775807|-9223372036854775808"),
    ("at", "5000000000000|6000000000000|7000000000500|1|0|-1|9223372036854775807"),
    ("fleeting", "PEXPIRE $k 1|PSETEX $k 1 $v|PEXPIRE $h 1"),
    ("has", "NX|XX"),
    ("if", "NX|XX|GT|LT"),
    ("lcs", "LEN|IDX|IDX|WITHMATCHLEN|MINMATCHLEN $r"),
    ("picks", "0|1|3|-3|1000|-9223372036854775808"),
    ("all", "0|100000|-1"),
    ("some", "1 $k|2 $k $k|2 $k $k|3 $k $k $k|0 $k|3 $k"),
    (
        "weighted",
        "$some|1 $k WEIGHTS $f|2 $k $k WEIGHTS $f $f|2 $k $k WEIGHTS 0 $f|3 $k $k $k WEIGHTS $f 0 $f",
    ),
    ("agg", "AGGREGATE SUM|AGGREGATE MIN|aggregate max"),
    ("end", "MIN|MAX"),
    ("count", "COUNT $r"),
    ("limit", "LIMIT $r"),
    ("page", "LIMIT $r $r"),
    ("pattern", "*|k[1-3]|k[^0]|?|m*1|*1*|[a-c]|\\a"),
    ("match", "MATCH $pattern"),
    ("type", "TYPE string|TYPE zset|TYPE SET|TYPE hash"),
    ("bit", "0|1|1|1|2"),
    ("offset", "0|1|7|8|#|#|70000|-1|4294967296"),
    ("span", "$r $r|$r $r BIT|# -# BIT|$r $r BYTE"),
    ("from", "$r|$span"),
    ("op", "AND|OR|XOR|NOT"),
    ("width", "u1|u4|u8|i1|i5|i8|i16|u32|u63|i64|i64|u64|i0"),
    ("place", "0|3|#|#|%0|%2|%#|-1"),
    (
        "bitfield",
        "GET $width $place|SET $width $place $i|INCRBY $width $place $i|OVERFLOW $overflow",
    ),
    ("overflow", "WRAP|SAT|FAIL"),
    ("index", "0|1|2|16|-1"),
    ("db", "DB $index"),
    (
        "rare",
        "SELECT $index|SELECT 0|SWAPDB $index $index|FLUSHDB $mode?|FLUSHALL $mode?|DBSIZE|RANDOMKEY|NOSUCH $v|GET|OBJECT $object none|OBJECT NOSUCH|RESET $junk|MEMORY USAGE none SAMPLES $r",
    ),
    ("object", "ENCODING|FREQ|IDLETIME|REFCOUNT"),
    ("mode", "SYNC|ASYNC"),
    ("junk", "junk|-7|_|1.5"),
];

#[test]
fn every_data_command_and_option_is_generated() {
    let mut generator = Generator::new(0);
    generator.commands = COMMANDS.split("; ").chain(["$rare"; 20]).collect();
    let mut seen = std::collections::HashMap::<_, std::collections::HashSet<_>>::new();
    for command in std::iter::repeat_with(|| generator.command()).take(30_000) {
        let words = command.iter().take(12).map(|word| word.to_ascii_uppercase());
        seen.entry(command[0].clone()).or_default().extend(words);
    }
    let reference = resp::reference();
    let data =
        reference.split("## Strings").nth(1).unwrap().split("## Connections").next().unwrap();
    let usages = data.lines().filter_map(|line| line.split('`').nth(1));
    let mut missing = Vec::new();
    for usage in usages.filter(|usage| !usage.ends_with("HELP")) {
        let keywords: Vec<_> = usage
            .split([' ', '[', ']', '<', '>'])
            .filter(|word| word.starts_with(char::is_uppercase))
            // Redis 7.2 has neither.
            .filter(|word| !["NOVALUES", "NOSCORES"].contains(word))
            .collect();
        let is_generated =
            |word: &&str| seen.get(keywords[0]).is_some_and(|seen| seen.contains(*word));
        missing.extend(
            keywords
                .iter()
                .filter(|word| !is_generated(word))
                .map(|word| format!("{} {word}", keywords[0])),
        );
    }
    assert!(data.lines().count() > 120 && missing.is_empty(), "{missing:?}");
}

pub struct Generator {
    pub rng: Rng,
    commands: Vec<&'static str>,
    count: u64,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut commands: Vec<_> = COMMANDS.split("; ").collect();
        // Most seeds dwell on one type, so that its commands meet more than `WRONGTYPE`.
        let favourite = rng.choice(["Z", "Z", "S", "H", "BIT", "PF", ""]).unwrap();
        let favoured: Vec<_> =
            commands.iter().copied().filter(|command| command.starts_with(favourite)).collect();
        commands.extend(favoured.iter().cycle().take(600));
        Self { rng, commands, count: 0 }
    }

    pub fn command(&mut self) -> Vec<String> {
        let (mut words, template) = (Vec::new(), *self.rng.choice(&self.commands).unwrap());
        self.expand(template, &mut words);
        self.count += 1;
        // Ranges by name are defined only over equal scores, and a pop only of a whole set.
        if ["ZADD names", "SADD one", "SPOP $k"].iter().any(|start| template.starts_with(start)) {
            return words;
        }
        let place = self.rng.usize(..words.len());
        match self.rng.u8(..40) {
            0 => self.expand("$junk", &mut words),
            1 if words.len() > 1 => _ = words.pop(),
            2 if place > 1 && !words[0].starts_with("PF") => {
                self.expand("$junk", &mut words);
                words.swap_remove(place);
            }
            3 => words[0].make_ascii_lowercase(),
            _ => {}
        }
        words
    }

    fn expand(&mut self, template: &str, words: &mut Vec<String>) {
        for word in template.split(' ') {
            let is_marked = word.len() > 1 && word.ends_with(['?', '+']);
            let (word, times) = match word.split_at(word.len() - usize::from(is_marked)) {
                (word, "?") => (word, self.rng.usize(..2)),
                (word, "+") if word.len() > 2 || word == "$m" => {
                    (word, self.rng.choice([1, 1, 1, 2, 2, 3, 5, 8, 400]).unwrap())
                }
                (word, "+") => (word, self.rng.usize(1..4)),
                (word, _) => (word, 1),
            };
            for _ in 0..times {
                match word.strip_prefix('$') {
                    Some(name) => {
                        let (_, choices) =
                            CHOICES.iter().find(|(found, _)| *found == name).unwrap();
                        let choice =
                            self.rng.choice(choices.split('|').collect::<Vec<_>>()).unwrap();
                        self.expand(choice, words);
                    }
                    None if word == "@" => {
                        words.push(format!("{}500000", 100 + self.count * 7919 % 10_007))
                    }
                    None if word == "_" => words.push(String::new()),
                    None => words.push(
                        word.replace('#', &self.rng.u16(..1000).to_string()).replace('%', "#"),
                    ),
                }
            }
        }
    }
}
