//! What reports are asked, and what they answer.

use kvengine::{Id, Limit};
use serde::{Deserialize, Serialize};

use crate::{Day, Period};

/// Declares a query: `from` and `to`, then its own fields. Flattening would not read from a URL.
macro_rules! query {
    ($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        #[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
        pub struct $name {
            /// The first day, in the site's time zone; today if left out.
            pub from: Option<Day>,
            /// The last day, which is included; today if left out.
            pub to: Option<Day>,
            $($(#[$field_meta])* pub $field: $type,)*
        }
    };
}

/// Declares the types of replies.
macro_rules! replies {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        $item
    )*};
}

query! {
    /// Asks how many came.
    #[derive(Default)]
    CountQuery {
        /// One page; the whole site if left out.
        path: Option<String>,
    }
}

query! {
    /// Asks how many came in each period, of up to 10,000.
    #[derive(Default)]
    SeriesQuery {
        /// One page; the whole site if left out.
        path: Option<String>,
        /// The length of a point; a day if left out.
        by: Option<Period>,
    }
}

query! {
    /// Asks for the pages with the most visitors.
    #[derive(Default)]
    PagesQuery {
        /// How many pages; 100 if left out.
        limit: Option<Limit>,
    }
}

query! {
    /// Asks whether one visitor came.
    VisitedQuery {
        /// The id under which their visits were reported.
        visitor: Id,
        /// One page; the whole site if left out.
        path: Option<String>,
    }
}

query! {
    /// Asks how many saw all of some pages.
    #[derive(Default)]
    OverlapQuery {
        /// 1 to 100 pages.
        #[serde(default)]
        path: Vec<String>,
    }
}

query! {
    /// Asks how many came back, over up to 1,000 periods.
    #[derive(Default)]
    RetentionQuery {
        /// The length of a cohort; a day if left out.
        by: Option<Period>,
    }
}

replies! {
    /// The visitors and views of a range of days.
    pub struct Count {
        /// Each counts once, however many days and pages they saw.
        pub visitors: u64,
        pub views: u64,
        /// False where `visitors` is an estimate.
        pub exact: bool,
    }

    /// Counts for consecutive periods, empty ones too.
    pub struct Series {
        pub points: Vec<Point>,
        /// False where `visitors` are estimates.
        pub exact: bool,
    }

    /// The counts of those days of one period that are within the range.
    pub struct Point {
        /// The period's first day, which may be before the range.
        pub start: Day,
        pub visitors: u64,
        pub views: u64,
    }

    /// Pages by most visitors, then most views, then path.
    pub struct Pages {
        pub pages: Vec<PageCount>,
        /// False where `visitors` are estimates.
        pub exact: bool,
    }

    /// The counts of one page.
    pub struct PageCount {
        /// Always starts with `/`.
        pub path: String,
        pub visitors: u64,
        pub views: u64,
    }

    /// Whether one visitor came.
    pub struct Visited {
        pub visited: bool,
    }

    /// One step for each page asked about.
    pub struct Overlap {
        pub steps: Vec<Step>,
    }

    /// One page of an overlap.
    pub struct Step {
        /// Always starts with `/`.
        pub path: String,
        /// Those who saw this page and all before it in the list, in any order.
        pub visitors: u64,
    }

    /// One cohort for each period.
    pub struct Retention {
        pub cohorts: Vec<Cohort>,
    }

    /// Those first seen, within the range, in one period.
    pub struct Cohort {
        /// The period's first day, which may be before the range.
        pub start: Day,
        pub visitors: u64,
        /// `returned[i]` of them came `i + 1` periods later.
        pub returned: Vec<u64>,
    }
}

impl Retention {
    /// A header and then a row for each cohort, all of one width, as CSV needs.
    pub fn table(&self) -> Vec<Vec<String>> {
        let later = self.cohorts.len().saturating_sub(1);
        let header = ["start".into(), "visitors".into()].into_iter();
        let header = header.chain((1..=later).map(|periods| format!("returned_{periods}")));
        let rows = self.cohorts.iter().map(|cohort| {
            let mut row = vec![cohort.start.to_string(), cohort.visitors.to_string()];
            row.extend(cohort.returned.iter().map(u64::to_string));
            row.resize(later + 2, String::new());
            row
        });
        std::iter::once(header.collect()).chain(rows).collect()
    }
}
