//! The hot paths of coupons, voting and visitors. These only translate; the rules are the libraries'.

use std::{num::NonZeroU64, str::FromStr};

use coupon::{Campaign, Fingerprint, Order, Shop};
use kvengine::{Db, Invalid, Limit, Name};
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use uvcount::{CountQuery, Site, Sites, Visit};
use voting::{Article, Board, Boards, NewArticle, PageQuery, Side, Vote};

use super::{
    Access, Args, ContextHandler, Handler, Row,
    args::{Options, is},
};
use crate::{
    error::{Error, Result, quoted},
    run::Context,
    wire::{Reply, Written, number::parse_integer},
};

const fn job(
    usage: &'static str,
    summary: &'static str,
    access: Access,
    handler: ContextHandler,
) -> Row {
    Row::new(usage, summary, access, Handler::Job(handler)).lone()
}

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    job("COUPON.PAID campaign user order amount segment [AT time] [CURRENCY currency] [CHANNEL channel] [METHOD method] [SOURCE source] [RISK risk] [FINGERPRINT kind value ...]",
        "Records a paid order, grants the pack if it earns one, and gives the status, 1 to 5.", Access::Write, paid)
        .hinted(|handles, name, run| handles.campaign(name).map(|it| it.prefetch_orders(subjects(run)))),
    job("COUPON.STATUS campaign user [order]", "Gives the status after that order, or after the user's latest qualifying one.", Access::Read, status),
    job("VOTE.POST board poster title link [GROUP group ...] [ID id] [AT time]", "Posts an article and gives its id. An empty link is none.", Access::Write, post)
        .hinted(|handles, name, run| handles.board(name).map(|it| it.prefetch_posts(first_groups(run)))),
    job("VOTE.CAST board article user [1 | -1 | 0] [AT time]", "Casts, changes or retracts a vote, and gives the article's votes.", Access::Write, cast)
        .hinted(|handles, name, run| handles.board(name).map(|it| it.prefetch_votes(subjects(run)))),
    job("VOTE.PAGE board [ORDER order] [GROUP group ...] [PAGE page] [LIMIT limit]",
        "Gives a page of articles, each a map of `id`, `title`, `link`, `poster`, `posted_at`, `ups`, `downs`, `votes`, `score` and `groups`.", Access::Read, page),
    job("UV.VISIT site path visitor [AT time]", "Counts a visit.", Access::Write, visit)
        .hinted(|handles, name, run| handles.site(name).map(|it| it.prefetch_visits(subjects(run)))),
    job("UV.COUNT site from to [PATH path]", "Gives the unique visitors on those days, of one page or the whole site.", Access::Read, count),
];

/// The two arguments after the name of each command's campaign, board or site.
fn subjects<'a>(run: &[Args<'a>]) -> impl Iterator<Item = [&'a [u8]; 2]> {
    run.iter().map(|args| [args[1], args[2]])
}

fn first_groups<'a>(posts: &[Args<'a>]) -> impl Iterator<Item = &'a [u8]> {
    let group = |args: Args<'a>| Some(args[4..].chunks_exact(2).find(|it| is(it[0], "GROUP"))?[1]);
    posts.iter().map(move |args| group(args).unwrap_or_default())
}

/// One event loop's handles. The last of each kind is kept, as the next command most likely names it.
pub struct Handles {
    db: Db,
    campaign: Option<Campaign>,
    board: Option<Board>,
    site: Option<Site>,
}

macro_rules! handle {
    ($kind:ident: $handle:ident in $all:ident) => {
        #[inline]
        fn $kind(&mut self, name: &[u8]) -> Result<&$handle, Invalid> {
            Ok(match &mut self.$kind {
                kept if kept.as_ref().is_none_or(|kept| kept.name().as_bytes() != name) => {
                    let name: Name = parse(stringify!($kind), name)?;
                    kept.insert($all::new(self.db.clone()).$kind(name))
                }
                kept => kept.as_ref().expect("it has this name"),
            })
        }
    };
}

impl Handles {
    pub fn new(db: &Db) -> Self {
        Self { db: db.clone(), campaign: None, board: None, site: None }
    }

    handle!(campaign: Campaign in Shop);
    handle!(board: Board in Boards);
    handle!(site: Site in Sites);
}

#[inline]
fn text<'a>(field: &str, arg: &'a [u8]) -> Result<&'a str, Invalid> {
    str::from_utf8(arg).map_err(|_| Invalid::new(field, "must be UTF-8 text"))
}

#[inline]
fn parse<T: FromStr<Err = Invalid>>(field: &str, arg: &[u8]) -> Result<T, Invalid> {
    text(field, arg)?.parse().map_err(|invalid: Invalid| invalid.in_field(field))
}

/// One of an enum's names, in either case.
#[inline]
fn choice<T: DeserializeOwned>(field: &str, arg: &[u8]) -> Result<T, Invalid> {
    let named =
        |name: &str| T::deserialize(IntoDeserializer::<value::Error>::into_deserializer(name));
    named(text(field, arg)?)
        .or_else(|_| named(&quoted(arg).to_ascii_lowercase()))
        .map_err(|error| Invalid::new(field, error.to_string()))
}

fn from_one(field: &str, arg: &[u8]) -> Result<NonZeroU64, Invalid> {
    text(field, arg)?.parse().map_err(|_| Invalid::new(field, "give a whole number from 1"))
}

/// A command's options, whose errors name the option.
struct Named<'a>(Options<'a>);

impl<'a> Named<'a> {
    /// Hands each option to `take`, which says whether it knows the name.
    #[inline]
    fn each(
        args: Args<'a>,
        expected: &str,
        mut take: impl FnMut(&[u8], &mut Self) -> Result<bool, Invalid>,
    ) -> Result<(), Invalid> {
        let mut options = Self(Options(args));
        while let Some((name, written)) = options.0.name() {
            if !take(&name, &mut options)? {
                return Err(Invalid::new(
                    quoted(written),
                    format!("is not an option; give {expected}"),
                ));
            }
        }
        Ok(())
    }

    #[inline]
    fn value(&mut self, field: &str) -> Result<&'a [u8], Invalid> {
        self.0.value().map_err(|_| Invalid::new(field, "needs a value after it"))
    }

    /// Reads an option that may come only once.
    #[inline]
    fn once<T>(
        &mut self,
        field: &str,
        slot: &mut Option<T>,
        read: impl FnOnce(&str, &[u8]) -> Result<T, Invalid>,
    ) -> Result<bool, Invalid> {
        match slot.replace(read(field, self.value(field)?)?) {
            None => Ok(true),
            Some(_) => Err(Invalid::new(field, "is given twice; keep one")),
        }
    }

    fn group(&mut self, groups: &mut Vec<kvengine::Id>) -> Result<bool, Invalid> {
        groups.push(parse("GROUP", self.value("GROUP")?)?);
        Ok(true)
    }
}

fn paid(context: &mut Context, args: Args) -> Result<Written> {
    let (user, id) = (parse("user", args[1])?, parse("order", args[2])?);
    let mut order = Order::new(user, id, parse("amount", args[3])?, choice("segment", args[4])?);
    let expected = "AT, CURRENCY, CHANNEL, METHOD, SOURCE, RISK or FINGERPRINT";
    Named::each(&args[5..], expected, |name, options| match name {
        b"AT" => options.once("AT", &mut order.paid_at, parse),
        b"CURRENCY" => options.once("CURRENCY", &mut order.currency, parse),
        b"CHANNEL" => options.once("CHANNEL", &mut order.channel, parse),
        b"METHOD" => options.once("METHOD", &mut order.pay_method, parse),
        b"SOURCE" => options.once("SOURCE", &mut order.source, parse),
        b"RISK" => options.once("RISK", &mut order.risk, choice),
        b"FINGERPRINT" => {
            let field = "FINGERPRINT";
            let kind = parse(field, options.value(field)?)?;
            let value = Fingerprint::from(text(field, options.value(field)?)?);
            match order.fingerprints.insert(kind, value) {
                None => Ok(true),
                Some(_) => Err(Invalid::new(field, "has one kind twice; keep one")),
            }
        }
        _ => Ok(false),
    })?;
    let pending = context.turn.handles.campaign(args[0])?.submit_order(order);
    context.answer(pending, |out, receipt| out.integer(u8::from(receipt.status)))
}

fn status(context: &mut Context, args: Args) -> Result<Written> {
    let order = match args[2..] {
        [] => None,
        [order] => Some(parse("order", order)?),
        _ => return Err(Error::arity("coupon.status")),
    };
    let pending =
        context.turn.handles.campaign(args[0])?.submit_status(parse("user", args[1])?, order);
    context.answer(pending, |out, found| out.integer(u8::from(found.status)))
}

fn post(context: &mut Context, args: Args) -> Result<Written> {
    let mut article = NewArticle::new(parse("poster", args[1])?, parse("title", args[2])?);
    article.link = Some(parse("link", args[3])?);
    Named::each(&args[4..], "GROUP, ID or AT", |name, options| match name {
        b"GROUP" => options.group(&mut article.groups),
        b"ID" => options.once("ID", &mut article.id, parse),
        b"AT" => options.once("AT", &mut article.posted_at, parse),
        _ => Ok(false),
    })?;
    let pending = context.turn.handles.board(args[0])?.submit_post(article);
    context.answer(pending, |out, article| out.bulk(&*article.id))
}

fn cast(context: &mut Context, args: Args) -> Result<Written> {
    let mut vote = Vote::up(parse("article", args[1])?, parse("user", args[2])?);
    let mut rest = &args[3..];
    if let [value, after @ ..] = rest
        && !is(value, "AT")
    {
        let value = parse_integer(value.strip_prefix(b"+").unwrap_or(value)).unwrap_or(i64::MAX);
        vote.value = Side::try_from(value).map_err(|invalid| invalid.in_field("value"))?;
        rest = after;
    }
    Named::each(rest, "AT", |name, options| {
        Ok(name == b"AT" && options.once("AT", &mut vote.at, parse)?)
    })?;
    let pending = context.turn.handles.board(args[0])?.submit_vote(vote);
    context.answer(pending, |out, voted| out.integer(voted.votes))
}

fn page(context: &mut Context, args: Args) -> Result<Written> {
    let mut query = PageQuery::default();
    let limit = |field: &str, arg: &[u8]| {
        Limit::try_from(from_one(field, arg)?.get()).map_err(|invalid| invalid.in_field(field))
    };
    let mut order = None;
    Named::each(&args[1..], "ORDER, GROUP, PAGE or LIMIT", |name, options| match name {
        b"ORDER" => options.once("ORDER", &mut order, choice),
        b"GROUP" => options.group(&mut query.group),
        b"PAGE" => options.once("PAGE", &mut query.page, from_one),
        b"LIMIT" => options.once("LIMIT", &mut query.limit, limit),
        _ => Ok(false),
    })?;
    query.order = order.unwrap_or_default();
    let pending = context.turn.handles.board(args[0])?.submit_page(query);
    context.answer(pending, |out, page| out.list(&page.articles, write_article))
}

/// The field names are encoded ahead, as a page has hundreds of them.
fn write_article(out: &mut Reply, article: &Article) -> Written {
    out.map(10);
    out.encoded(b"$2\r\nid\r\n").bulk(&*article.id);
    out.encoded(b"$5\r\ntitle\r\n").bulk(&*article.title);
    out.encoded(b"$4\r\nlink\r\n").optional(article.link.as_deref(), Reply::bulk);
    out.encoded(b"$6\r\nposter\r\n").bulk(&*article.poster);
    out.encoded(b"$9\r\nposted_at\r\n").time(article.posted_at);
    out.encoded(b"$3\r\nups\r\n").count(article.ups);
    out.encoded(b"$5\r\ndowns\r\n").count(article.downs);
    out.encoded(b"$5\r\nvotes\r\n").integer(article.votes);
    out.encoded(b"$5\r\nscore\r\n").double(article.score);
    out.encoded(b"$6\r\ngroups\r\n").list(&article.groups, |out, group| out.bulk(&**group))
}

fn visit(context: &mut Context, args: Args) -> Result<Written> {
    let mut visit = Visit::new(text("path", args[1])?, text("visitor", args[2])?)?;
    Named::each(&args[3..], "AT", |name, options| {
        Ok(name == b"AT" && options.once("AT", &mut visit.at, parse)?)
    })?;
    let pending = context.turn.handles.site(args[0])?.submit_visit(visit);
    context.answer(pending, |out, _| out.ok())
}

fn count(context: &mut Context, args: Args) -> Result<Written> {
    let (from, to) = (Some(parse("from", args[1])?), Some(parse("to", args[2])?));
    let mut query = CountQuery { from, to, path: None };
    Named::each(&args[3..], "PATH", |name, options| {
        let owned = |field: &str, arg: &[u8]| text(field, arg).map(String::from);
        Ok(name == b"PATH" && options.once("PATH", &mut query.path, owned)?)
    })?;
    let site = context.turn.handles.site(args[0])?.clone();
    let count = move || site.count(query).map_err(|error| Error::coded(&error));
    Ok(context.answer_from_worker(count, |out, count| out.count(count.visitors)))
}
