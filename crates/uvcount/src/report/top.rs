//! Finds the pages with the most visitors without uniting every page's days.
//!
//! A page has no more visitors than views, and views add up cheaply. So pages are
//! counted in order of views, until the next could no longer make the list.

use std::cmp::Reverse;

use super::gather::{Group, Need};
use super::{PageCount, Survey};
use crate::cell::Row;
use crate::names::{Interner, Names};
use crate::{Day, Error, keys};

const ROWS_PER_STEP: usize = 8192;
const PAGES_PER_ROUND: usize = 16;

#[derive(Default)]
struct Candidate {
    views: u64,
    days: Vec<Day>,
}

pub(super) fn top_pages(survey: &mut Survey, limit: usize) -> Result<Vec<PageCount>, Error> {
    let (paths, candidates) = candidates(survey)?;
    let mut candidates: Vec<_> = paths.iter().zip(candidates).collect();
    candidates.sort_unstable_by_key(|(path, candidate)| (Reverse(candidate.views), *path));

    let mut top: Vec<PageCount> = Vec::new();
    let mut rest = &mut candidates[..];
    // At equal visitors a later candidate loses, by views or else by path.
    while let Some((_, next)) = rest.first()
        && top.get(limit - 1).is_none_or(|last| next.views > last.visitors)
    {
        let round;
        (round, rest) = rest.split_at_mut(limit.max(PAGES_PER_ROUND).min(rest.len()));
        let groups = round.iter_mut().map(|(path, candidate)| Group {
            page: path.to_vec(),
            days: std::mem::take(&mut candidate.days),
        });
        survey.gather(groups.collect(), Need::HowMany, |index, crowd| {
            let path = String::from_utf8_lossy(round[index].0).into_owned();
            top.push(PageCount { path, visitors: crowd.visitors(), views: crowd.views });
        })?;
        top.sort_by(|a, b| (b.visitors, b.views, &a.path).cmp(&(a.visitors, a.views, &b.path)));
        top.truncate(limit);
    }
    Ok(top)
}

/// Every page seen in the range, with its views and days.
fn candidates(survey: &mut Survey) -> Result<(Names, Vec<Candidate>), Error> {
    let (mut paths, mut candidates) = (Interner::default(), Vec::<Candidate>::new());
    for day in survey.days.clone() {
        let mut cursor = 0;
        loop {
            // The paths end to end, and the length and views of each.
            let scan = survey.site.transact(move |_, read, _| {
                let (mut text, mut rows) = (Vec::new(), Vec::new());
                let next =
                    read.hash_scan(&keys::pages(day), cursor, ROWS_PER_STEP, &mut |path, row| {
                        text.extend_from_slice(path);
                        rows.push((path.len(), Row::decode(row).views));
                    });
                Ok((text, rows, next))
            });
            let (text, rows, next) = scan.step(&mut survey.ticket)?;
            let mut start = 0;
            for (len, views) in rows {
                let index = paths.index(&text[start..start + len]) as usize;
                start += len;
                candidates.resize_with(paths.names.len(), Candidate::default);
                let candidate = &mut candidates[index];
                // A scan may repeat a row.
                if candidate.days.last() != Some(&day) {
                    candidate.days.push(day);
                    candidate.views += views;
                }
            }
            cursor = next;
            if cursor == 0 {
                break;
            }
        }
    }
    Ok((paths.names, candidates))
}
