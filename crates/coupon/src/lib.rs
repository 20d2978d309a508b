#![doc = include_str!("../README.md")]

mod campaign;
mod checkout;
mod error;
mod events;
mod fingerprint;
mod flags;
mod gift;
mod journal;
mod ledger;
mod money;
mod order;
mod prefetch;
mod quote;
mod records;
mod refund;
mod removal;
mod rows;
mod rules;
mod settings;
mod shop;
mod stats;
mod status;
mod support;
mod waiting;
mod wallet;
mod webhook;

pub use campaign::{Campaign, Campaigns, Description};
pub use checkout::{Changed, ForOrder, Hold};
pub use error::Error;
pub use events::{Change, Event, Events, GrantedCoupon};
pub use fingerprint::Fingerprint;
pub use flags::{Flag, FlagCause, NewFlag, Risk};
pub use kvengine::{Code, Coded, Cursor, Db, Id, Limit, ListQuery, Name, Pending, Text, Time};
pub use money::{Currency, Money};
pub use order::{Claim, Order, Receipt};
pub use quote::{Basket, Best, Line, LineDiscount, Quote};
pub use records::{Bound, Grants, RecordsQuery, Redemption, Redemptions};
pub use refund::{Refund, Voided};
pub use settings::{
    Banners, BySegment, CouponTerms, Pack, PayMethod, Segment, Settings, Stock, Trigger, Webhook,
};
pub use shop::Shop;
pub use stats::{Hour, Hours, Share, ShareCount, Stats};
pub use status::{Banner, Grant, Outcome, Status, UserStatus};
pub use support::{Explanation, HandGrant, OrderRecord, Reason};
pub use wallet::{Coupon, CouponId, Coupons, State};
pub use webhook::{Backlog, Delivery};
