//! Cuts the areas of a `search` goal into pieces for the vehicles that bid.

use super::Desk;
use super::auction::Bidder;
use super::mission::Mission;
use crate::Name;
use crate::delegation::Batch;
use crate::tst::internal::Minimize;
use crate::tst::{Area, Speed};
use agent_tk_proto::wire::Travel;
use std::time::Duration;

impl Desk {
    /// Cuts each search in proportion to how fast its bidders cover ground, and calls again for the pieces.
    pub fn cut_searches(&mut self, mission: &mut Mission, batch: &mut Batch, now: Duration) {
        let (tree, Some(goal), Some(auction)) = (&mission.head.tree, &mission.head.goal, &mission.auction) else {
            return;
        };
        let is_search = |(_, lot): &(usize, &usize)| tree[mission.split.lots[**lot].node].name == "search-area";
        let mut columns = auction.lots.iter().enumerate().filter(is_search).map(|(column, _)| column);
        let cut = goal.with_searches_cut(tree, |area| {
            let column = columns.next();
            // A vehicle that lacks the range for the whole area may have it for a piece.
            let able = |(name, bidder): &(&Name, &Bidder)| {
                let is_bounded = bidder.bid.as_ref().and_then(|bid| bid.travel.as_ref()?.range).is_some();
                let may = |column: usize| {
                    self.directory.peers.get(*name).is_some_and(|it| it.may_do(mission, auction.lots[column]))
                };
                column.is_some_and(|column| bidder.offers(column) || (is_bounded && may(column)))
            };
            let travels = auction.bidders.iter().filter(able).filter_map(|(_, it)| it.bid.as_ref()?.travel.as_ref());
            shares(area, travels.collect(), goal.speed(), goal.minimize)
        });
        if auction.bidders.is_empty() {
            return self.fail_auction(mission, None, batch, now);
        }
        match cut {
            Ok(tree) => {
                mission.status.searches_cut = true;
                mission.replace_tree(tree, now);
                self.open_auction(mission, batch, now);
            }
            Err(invalid) => self.fail_auction(mission, Some(invalid.to_string()), batch, now),
        }
    }
}

/// The pieces of an area for these vehicles. None is narrower than a lane, so a small area goes to the fastest few.
fn shares(area: &Area, mut travels: Vec<&Travel>, speed: Speed, minimize: Minimize) -> Vec<Area> {
    let rate = |travel: &Travel| speed.on(travel.max_speed) * travel.sweep_width;
    travels.retain(|travel| rate(travel).is_finite() && rate(travel) > 0.0);
    travels.sort_by(|a, b| rate(b).total_cmp(&rate(a)));
    travels.truncate(if minimize == Minimize::Distance { 1 } else { 64 });
    let side = area.square_metres().sqrt();
    while travels.len() > 1
        && travels
            .last()
            .is_some_and(|last| side * rate(last) / travels.iter().map(|it| rate(it)).sum::<f64>() < last.sweep_width)
    {
        travels.pop();
    }
    let pieces: Vec<Area> = if travels.len() > 1 {
        area.cut(&travels.into_iter().map(rate).collect::<Vec<_>>()).concat()
    } else {
        Vec::new()
    };
    if pieces.is_empty() { vec![area.clone()] } else { pieces }
}
