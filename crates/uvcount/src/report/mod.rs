//! The reports. Visitors over several days or pages are always a union, never a sum.

mod gather;
mod top;
mod types;

use std::sync::Arc;

use ahash::AHashMap;
use kvengine::{Bitmap, Limit, Ticket};

use self::gather::{Crowd, Group, Need};
pub use self::types::*;
use crate::cell::{Cell, WHOLE_SITE};
use crate::config::Config;
use crate::record::number_of;
use crate::{Day, Error, Method, Period, Site, keys};

const POINTS_MAX: usize = 10_000;
const COHORTS_MAX: usize = 1000;
/// How many consecutive visitors share an entry in the table of their cohorts.
const NEIGHBOURS: u64 = 16;
const STEPS_MAX: usize = 100;
const PAGES_DEFAULT: usize = 100;
/// A shorter range is tried day by day, which is quicker than listing the site's days.
const TRIED_DAYS_MAX: i32 = 31;

/// One report under way: a range of days, and what must be durable before it is shown.
struct Survey<'a> {
    site: &'a Site,
    config: Arc<Config>,
    from: Day,
    to: Day,
    /// The days of the range that may have visits, in order.
    days: Vec<Day>,
    ticket: Ticket,
}

impl<'a> Survey<'a> {
    fn start(site: &'a Site, from: Option<Day>, to: Option<Day>) -> Result<Self, Error> {
        let (now, mut ticket) = (site.db.now(), Ticket::default());
        let range = site.transact(move |config, read, _| {
            let today = config.calendar.day(now);
            let (from, to) = (from.unwrap_or(today), to.unwrap_or(today));
            if from > to {
                let problem = format!("{from} is after to, {to}; give the earlier day as from (each is today if left out)");
                return Err(Error::invalid("from", problem));
            }
            let mut days: Vec<_> = match to.since(from) {
                span @ ..TRIED_DAYS_MAX => (0..=span).map(|days| from.plus(days)).collect(),
                _ => keys::stored_days(read).into_iter().map(|(day, _)| day).collect(),
            };
            let kept = from.max(config.first_kept(now))..=to;
            days.retain(|day| kept.contains(day));
            Ok((Arc::clone(config), from, to, days))
        });
        let (config, from, to, days) = range.step(&mut ticket)?;
        Ok(Self { site, config, from, to, days, ticket })
    }

    fn is_exact(&self) -> bool {
        self.config.settings().method != Method::Hll
    }

    /// A page, or the whole site, over the whole range.
    fn group(&self, path: Option<&str>) -> Result<Group, Error> {
        let page = path.map(|path| self.config.page(path.as_bytes())).transpose()?;
        Ok(Group { page: page.as_deref().unwrap_or(WHOLE_SITE).to_vec(), days: self.days.clone() })
    }

    /// The start of each period that the range touches, and `whole` split among them.
    fn split(
        &self,
        whole: &Group,
        by: Option<Period>,
        most: usize,
    ) -> Result<(Vec<Day>, Vec<Group>), Error> {
        let by = by.unwrap_or_default();
        let starts =
            std::iter::successors(Some(by.start(self.from)), |&start| Some(by.after(start)));
        let starts: Vec<_> = starts.take_while(|&start| start <= self.to).take(most + 1).collect();
        if starts.len() > most {
            let problem =
                format!("the range has over {most} periods; shorten it, or go by week or month");
            return Err(Error::invalid("by", problem));
        }
        let mut rest = &whole.days[..];
        let groups = starts.iter().map(|&start| {
            let (end, days);
            end = by.after(start);
            (days, rest) = rest.split_at(rest.partition_point(|&day| day < end));
            Group { page: whole.page.clone(), days: days.to_vec() }
        });
        let groups = groups.collect();
        Ok((starts, groups))
    }

    fn gather(
        &mut self,
        groups: Vec<Group>,
        need: Need,
        each: impl FnMut(usize, Crowd),
    ) -> Result<(), Error> {
        gather::gather(self.site, &mut self.ticket, groups, need, each)
    }

    fn finish<T>(self, report: T) -> Result<T, Error> {
        self.ticket.wait()?;
        Ok(report)
    }
}

impl Site {
    /// The visitors and views of a page, or of the whole site.
    pub fn count(&self, query: CountQuery) -> Result<Count, Error> {
        let mut survey = Survey::start(self, query.from, query.to)?;
        let mut count = Count { visitors: 0, views: 0, exact: survey.is_exact() };
        survey.gather(vec![survey.group(query.path.as_deref())?], Need::HowMany, |_, crowd| {
            (count.visitors, count.views) = (crowd.visitors(), crowd.views);
        })?;
        survey.finish(count)
    }

    /// The same for each day, week or month.
    pub fn series(&self, query: SeriesQuery) -> Result<Series, Error> {
        let mut survey = Survey::start(self, query.from, query.to)?;
        let (starts, groups) =
            survey.split(&survey.group(query.path.as_deref())?, query.by, POINTS_MAX)?;
        let mut series =
            Series { points: Vec::with_capacity(starts.len()), exact: survey.is_exact() };
        survey.gather(groups, Need::HowMany, |index, crowd| {
            series.points.push(Point {
                start: starts[index],
                visitors: crowd.visitors(),
                views: crowd.views,
            });
        })?;
        survey.finish(series)
    }

    /// The pages with the most visitors.
    pub fn pages(&self, query: PagesQuery) -> Result<Pages, Error> {
        let mut survey = Survey::start(self, query.from, query.to)?;
        let pages = top::top_pages(&mut survey, Limit::or(query.limit, PAGES_DEFAULT))?;
        let exact = survey.is_exact();
        survey.finish(Pages { pages, exact })
    }

    /// Whether a visitor saw a page, or any page.
    pub fn visited(&self, query: VisitedQuery) -> Result<Visited, Error> {
        let mut survey = Survey::start(self, query.from, query.to)?;
        let group = survey.group(query.path.as_deref())?;
        let look = self.transact(move |config, read, _| {
            config.require_exact()?;
            let came = |mark| {
                let cell = |day: &Day| Cell::new(config.settings().method, *day, &group.page);
                group.days.iter().any(|day| cell(day).contains(read, mark))
            };
            Ok(Visited {
                visited: number_of(read, config, query.visitor.as_bytes()).is_some_and(came),
            })
        });
        let visited = look.step(&mut survey.ticket)?;
        survey.finish(visited)
    }

    /// For each of some pages, how many saw it and all those before it.
    pub fn overlap(&self, query: OverlapQuery) -> Result<Overlap, Error> {
        let mut survey = Survey::start(self, query.from, query.to)?;
        survey.config.require_exact()?;
        if !(1..=STEPS_MAX).contains(&query.path.len()) {
            return Err(Error::invalid("path", "give 1 to 100 pages, repeating path for each"));
        }
        let groups = query
            .path
            .iter()
            .map(|path| survey.group(Some(path)))
            .collect::<Result<Vec<_>, _>>()?;
        let step = |group: &Group| Step {
            path: String::from_utf8_lossy(&group.page).into_owned(),
            visitors: 0,
        };
        let mut steps: Vec<_> = groups.iter().map(step).collect();
        let mut remaining = Bitmap::default();
        survey.gather(groups, Need::Who, |index, crowd| {
            match index {
                0 => remaining = crowd.members,
                _ => remaining.intersect_with(&crowd.members),
            }
            steps[index].visitors = remaining.len();
        })?;
        survey.finish(Overlap { steps })
    }

    /// For those first seen in each period, how many came in each later one.
    pub fn retention(&self, query: RetentionQuery) -> Result<Retention, Error> {
        let mut survey = Survey::start(self, query.from, query.to)?;
        survey.config.require_exact()?;
        let (starts, groups) = survey.split(&survey.group(None)?, query.by, COHORTS_MAX)?;
        let empty = |(&start, later)| Cohort { start, visitors: 0, returned: vec![0; later] };
        let mut cohorts: Vec<_> = starts.iter().zip((0..starts.len()).rev()).map(empty).collect();
        // One pass over the visitors, where intersecting every pair of periods would be quadratic.
        // Visitors come in order and their numbers cluster, so neighbours share one lookup.
        let mut cohorts_of = AHashMap::<u64, [u16; NEIGHBOURS as usize]>::new();
        survey.gather(groups, Need::Who, |period, crowd| {
            let mut visitors = crowd.members.iter().peekable();
            while let Some(run) = visitors.peek().map(|visitor| visitor / NEIGHBOURS) {
                let of_run = cohorts_of.entry(run).or_insert([u16::MAX; _]);
                while let Some(visitor) = visitors.next_if(|next| next / NEIGHBOURS == run) {
                    let first = &mut of_run[(visitor % NEIGHBOURS) as usize];
                    *first = (period as u16).min(*first);
                    let first = usize::from(*first);
                    match period - first {
                        0 => cohorts[first].visitors += 1,
                        later => cohorts[first].returned[later - 1] += 1,
                    }
                }
            }
        })?;
        survey.finish(Retention { cohorts })
    }
}
