//! Why a call was refused.

use kvengine::{Code, Coded, Id, Invalid, Name, StoreError};

use crate::{CouponId, Money};

/// A refused call. It changed nothing, though after [`Error::Store`] the outcome may be open.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("there is no campaign {0:?}; check the name, or create it first")]
    NoCampaign(Name),
    #[error("this campaign has not received order {0:?}")]
    NoOrder(Id),
    #[error("there is no such coupon; take its id from the user's list")]
    NoCoupon,
    #[error("user {0:?} is not flagged")]
    NoFlag(Id),
    #[error("{field}: cannot change once the campaign has records; start another campaign")]
    Immutable { field: &'static str },
    #[error(
        "{field}: order {order:?} came before with another {field}; each order needs an id of its own"
    )]
    OrderConflict { order: Id, field: &'static str },
    #[error("amount: this coupon needs an order of {min_spend} or more")]
    BelowMinSpend { min_spend: Money },
    #[error("order: it already has coupon {0}; release that one first")]
    OrderHasCoupon(CouponId),
    #[error("this coupon is unavailable: {why}")]
    CouponUnavailable { why: &'static str },
    #[error("segment: this pack is out of stock; raise the stock first")]
    SoldOut,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Coded for Error {
    fn code(&self) -> Code {
        match self {
            Self::Invalid(error) => error.code(),
            Self::NoCampaign(_) | Self::NoOrder(_) | Self::NoCoupon | Self::NoFlag(_) => {
                Code::NOT_FOUND
            }
            Self::Immutable { .. } => Code::IMMUTABLE,
            Self::OrderConflict { .. } => Code::conflict("order_conflict"),
            Self::BelowMinSpend { .. } => Code::conflict("below_min_spend"),
            Self::OrderHasCoupon(_) => Code::conflict("order_has_coupon"),
            Self::CouponUnavailable { .. } => Code::conflict("coupon_unavailable"),
            Self::SoldOut => Code::conflict("sold_out"),
            Self::Store(error) => error.code(),
        }
    }
}
