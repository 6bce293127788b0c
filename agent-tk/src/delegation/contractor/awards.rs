//! Answers an award: estimates again, reserves if the cost is within the ceiling, and confirms once that is stored.

use super::bidding::requesters_tree;
use super::{Contractor, MAX_REQUESTERS, Route};
use crate::Name;
use crate::decision::{Estimate, Needs, Refusal, RefusalKind};
use crate::delegation::{Batch, Finding, Job};
use crate::execution::{Lot, LotId, Rank, Spec};
use crate::family::Family;
use crate::tst::internal::{Tree, time};
use crate::wire::{Dropped, clip, mission_id};
use agent_tk_proto::Message;
use agent_tk_proto::wire::{Award, AwardedLot, Cancel, Confirmation, Contract, Ending, Receipt, SharedLock, Want};
use std::collections::BTreeSet;
use std::{cmp::Reverse, sync::Arc, time::Duration};
use uuid::Uuid;

const MAX_PENDING: usize = 1024;
/// A requester gives up on a confirmation after this long, so an estimate that takes longer is of no use.
const RECKONING_LIMIT: Duration = Duration::from_secs(5);

/// An award that has yet to be answered. A plain requester's has a contract of epoch 0, made up from its call.
#[derive(Clone, Debug)]
pub(crate) struct Pending {
    mission: Uuid,
    requester: Name,
    route: Route,
    contract: Contract,
    family: Option<Family>,
    trees: Vec<Arc<Tree>>,
    needs: Needs,
    received: Duration,
}

impl Pending {
    fn ids(&self) -> impl Iterator<Item = LotId> {
        self.contract.lots.iter().map(|lot| LotId { mission: self.mission, lot: lot.lot, epoch: self.contract.epoch })
    }

    fn age(&self, now: Duration) -> Duration {
        time::seconds(self.contract.age) + now.saturating_sub(self.received)
    }

    /// A plain requester's award has no terms.
    fn is_on_terms_of(&self, index: usize, held: &Lot) -> bool {
        let (lot, spec) = (&self.contract.lots[index], &held.spec);
        let flags = [self.contract.tied, lot.carries, lot.passes, lot.locked];
        let is_placed_alike = (self.rank(lot.order), lot.round, &lot.path) == (spec.rank, spec.round, &spec.path);
        let is_alike = flags == [spec.tied, spec.carries, spec.passes, spec.locked] && lot.settled == spec.settled;
        held.is_plain() || (is_placed_alike && is_alike)
    }

    fn rank(&self, order: u32) -> Rank {
        let Contract { priority, stamp, lead, .. } = self.contract;
        Rank { priority: Reverse(priority), stamp, lead: Reverse(lead), mission: self.mission, order }
    }
}

#[derive(Debug)]
pub(crate) struct Reckoning {
    number: u64,
    award: Pending,
    age: Duration,
    result: Result<Vec<Estimate>, Refusal>,
}

impl Contractor {
    pub fn award(&mut self, award: Award, route: Route, batch: &mut Batch, now: Duration) -> Result<(), Dropped> {
        if *award.agent_uri != *self.me.name || !award.acceptance {
            return Ok(());
        } else if route.form.sender().is_some_and(|from| **from != *award.requester_uri) {
            return Err(Dropped::Forged(award.requester_uri));
        }
        let mission = mission_id(&award.uuid)?;
        let pending = match award.contract {
            Some(contract) if contract.journal != self.me.identity.journal => return Ok(()),
            Some(contract) if contract.epoch == 0 || contract.lots.is_empty() => {
                return Err(Dropped::Senseless("an award has no epoch or no lot"));
            }
            // Each repeat of a large award would wait with trees of its own.
            Some(contract) if self.awards.iter().any(|it| it.mission == mission && it.contract == contract) => {
                return Ok(());
            }
            Some(contract) => {
                let trees = contract
                    .lots
                    .iter()
                    .map(|lot| requesters_tree(mission, &lot.task))
                    .collect::<Result<Vec<_>, _>>()?;
                let (requester, needs) = (award.requester_uri.parse()?, self.needs(&trees));
                let family = contract.family.as_ref().map(Family::read).transpose()?;
                Pending { mission, requester, route, contract, family, trees, needs, received: now }
            }
            None => {
                let known = self.plain.call(mission);
                let requester =
                    known.map_or_else(|| award.requester_uri.parse(), |(requester, _)| Ok(requester.clone()));
                let requester =
                    requester.map_err(|_| Dropped::Senseless("an award follows no call that this agent answered"))?;
                let trees: Vec<_> = known.into_iter().map(|(_, tree)| tree.clone()).collect();
                let (priority, stamp) = (trees.first().map_or(0, |tree| tree.priority()), self.queue.last_stamp() + 1);
                let contract = Contract { priority, stamp, lots: vec![AwardedLot::default()], ..Contract::default() };
                Pending {
                    mission,
                    requester,
                    route,
                    contract,
                    family: None,
                    needs: self.needs(&trees),
                    trees,
                    received: now,
                }
            }
        };
        if pending.needs.is_safe() && self.is_quick(&pending) {
            // It takes no place in the queue, so it need not wait for the estimates of other awards.
            self.consider(pending, batch, |contractor, award, batch| {
                let Reckoning { award, age, result, .. } = contractor.reckoning(award, now)();
                contractor.reserve(award, age, result, batch, now);
            });
        } else if self.awards.len() >= MAX_PENDING {
            self.refuse(
                &pending,
                Refusal::busy(format!("has its limit of {MAX_PENDING} awards to answer")),
                None,
                batch,
            );
        } else {
            self.awards.push_back(pending);
        }
        Ok(())
    }

    /// `from` is the sender, if the topic names it.
    pub fn cancel(&mut self, cancel: &Cancel, from: Option<&Name>, now: Duration) -> Result<(), Dropped> {
        if *cancel.agent_uri != *self.me.name {
            return Ok(());
        }
        let (mission, epoch) = (mission_id(&cancel.uuid)?, cancel.epoch.unwrap_or(0));
        let is_believed = |requester: &Name, is_tied: bool| from.map_or(!is_tied, |from| from == requester);
        self.awards.retain(|it| {
            (it.mission, it.contract.epoch) != (mission, epoch) || !is_believed(&it.requester, it.contract.tied)
        });
        // It undoes only a reservation. Stopping granted work takes an order.
        let undone = |lot: &&Lot| {
            let is_reserved = lot.is_plain() || (lot.serial == 0 && !lot.has_begun());
            lot.spec.id.epoch == epoch && is_reserved && is_believed(&lot.spec.requester, lot.spec.tied)
        };
        for id in self.queue.of_mission(mission, 0..=u32::MAX).filter(undone).map(|lot| lot.spec.id).collect::<Vec<_>>()
        {
            self.release(id, now);
        }
        if epoch == 0 {
            self.plain.forget_call(mission);
        }
        Ok(())
    }

    /// Stops a lot if need be, and forgets it once it has ended.
    pub(super) fn release(&mut self, id: LotId, now: Duration) {
        if let Some(lot) = self.queue.get_mut(id) {
            (lot.want, lot.unconfirmed) = (Want::Release, false);
            lot.halt(Ending::Stopped, "", now);
            self.queue.changed.insert(id);
        }
    }

    pub(super) fn reckon_next(&mut self, batch: &mut Batch, now: Duration) {
        self.reckoning = self.reckoning.filter(|(_, due)| now < *due);
        while self.reckoning.is_none()
            && let Some(award) = self.awards.pop_front()
        {
            self.consider(award, batch, |contractor, award, batch| {
                contractor.reckonings += 1;
                contractor.reckoning = Some((contractor.reckonings, now + RECKONING_LIMIT));
                let (quick, reckon) = (contractor.is_quick(&award), contractor.reckoning(award, now));
                batch.work(Job::new(quick, move || Finding::Reckoned(Box::new(reckon()))));
            });
        }
    }

    /// Answers an award that is a repeat or cannot be taken, and gives any other to `estimate`.
    fn consider(&mut self, award: Pending, batch: &mut Batch, estimate: impl FnOnce(&mut Self, Pending, &mut Batch)) {
        self.queue.tidy();
        match self.is_repeat(&award) {
            Ok(true) => self.confirming.push(award),
            Ok(false) => estimate(self, award, batch),
            Err(refusal) => self.refuse(&award, refusal, None, batch),
        }
    }

    fn is_quick(&self, award: &Pending) -> bool {
        award.trees.len() <= 16 && award.trees.iter().all(|tree| self.estimator.is_quick(tree))
    }

    /// Whether this very award has been taken before; an error if it cannot be taken now.
    fn is_repeat(&self, award: &Pending) -> Result<bool, Refusal> {
        let conflict = || Refusal::unable("already has another task under this id");
        if let Some(digest) = self.plain.ended(award.mission).filter(|_| award.contract.epoch == 0) {
            return if award.trees.iter().all(|tree| super::plain::digest(tree) == digest) {
                Ok(true)
            } else {
                Err(conflict())
            };
        }
        let mut held = 0;
        for (index, id) in award.ids().enumerate() {
            for lot in self.queue.of_mission(id.mission, id.lot..=id.lot) {
                let same_task = award.trees.get(index).is_none_or(|tree| tree.to_value(0) == lot.spec.tree.to_value(0));
                if lot.spec.requester != award.requester
                    || (lot.spec.id == id && !(same_task && award.is_on_terms_of(index, lot)))
                {
                    return Err(conflict());
                } else if lot.spec.id.epoch > id.epoch {
                    return Err(Refusal::unable("has a later award of this task"));
                } else if lot.spec.id != id && lot.spec.tied && award.route.form.sender().is_none() {
                    return Err(Refusal::unable("has this task from a requester that would use its inbox"));
                }
                held += usize::from(lot.spec.id == id);
            }
        }
        if held > 0 {
            return Ok(true);
        } else if award.trees.is_empty() {
            return Err(Refusal::unable("has made no offer for this task"));
        }
        self.open_to(award.mission, &award.contract.via, &award.requester, &award.needs)?;
        self.has_room(award.mission, award.trees.len(), &award.needs, award.contract.holds).map(|()| false)
    }

    /// The work of estimating an award, from a snapshot of the queue.
    fn reckoning(&self, award: Pending, now: Duration) -> impl FnOnce() -> Reckoning + use<> {
        let picks_again = award.contract.lots.iter().any(|lot| !lot.settled.is_empty() && !lot.carries);
        let (number, age, mut future) =
            (self.reckonings, award.age(now), self.future(award.rank(u32::MAX), &award.needs, picks_again, None));
        if award.contract.holds {
            future.let_pass();
        }
        move || {
            let lots = award.trees.iter().zip(&award.contract.lots);
            let lots: Vec<_> =
                lots.map(|(tree, lot)| (tree.clone(), lot.path.clone(), time::seconds(lot.planned))).collect();
            // The offer checked the conditions' sources against the whole mission, which an award does not carry.
            let read = |tree: &Arc<Tree>| {
                tree.subtree(0).filter_map(|node| tree[node].kind.condition()?.fact().cloned()).collect()
            };
            let admitted = lots.iter().try_for_each(|(tree, path, _)| future.estimator.admit(tree, path, &read(tree)));
            let mut locked = award.trees.iter().zip(&award.contract.lots).filter(|(_, lot)| lot.locked);
            let admitted =
                admitted.and_then(|()| locked.try_for_each(|(tree, _)| future.estimator.admit_locks(tree, true)));
            let result = admitted.and_then(|()| future.fit(&lots, age));
            Reckoning { number, award, age, result }
        }
    }

    pub fn reckoned(&mut self, reckoning: Reckoning, batch: &mut Batch, now: Duration) {
        let Reckoning { number, award, age, result } = reckoning;
        if self.reckoning.take_if(|(awaited, _)| *awaited == number).is_some() {
            self.reserve(award, age, result, batch, now);
        }
    }

    fn reserve(
        &mut self,
        award: Pending,
        age: Duration,
        estimates: Result<Vec<Estimate>, Refusal>,
        batch: &mut Batch,
        now: Duration,
    ) {
        let estimates =
            match self.open_to(award.mission, &award.contract.via, &award.requester, &award.needs).and(estimates) {
                Ok(estimates) => estimates,
                Err(refusal) => return self.refuse(&award, refusal, None, batch),
            };
        let cost = estimates.last().map_or(0.0, |last| last.end.saturating_sub(age).as_secs_f64());
        if award.contract.ceiling.is_some_and(|ceiling| cost > ceiling) {
            return self.refuse(&award, Refusal::busy("its cost has risen above the ceiling"), Some(cost), batch);
        }
        for (((id, lot), tree), estimate) in award.ids().zip(&award.contract.lots).zip(&award.trees).zip(estimates) {
            for earlier in self.queue.of_mission(id.mission, id.lot..=id.lot).map(|lot| lot.spec.id).collect::<Vec<_>>()
            {
                self.release(earlier, now);
            }
            let spec = Spec {
                id,
                requester: award.requester.clone(),
                path: lot.path.clone(),
                tree: tree.clone(),
                rank: award.rank(lot.order),
                number: award.contract.number,
                round: lot.round,
                settled: lot.settled.clone(),
                via: award.contract.via.clone(),
                family: award.family.clone(),
                age: award.age(now),
                estimate,
                planned: time::seconds(lot.planned),
                carries: lot.carries,
                passes: lot.passes,
                locked: lot.locked,
                tied: award.contract.tied,
                keeps: lot.keeps,
            };
            if self.queue.get(id).is_some() {
                continue;
            }
            let mut lot = Lot::new(spec, &self.estimator.platforms, self.definitions.leads.is_some(), now);
            if !lot.is_plain() {
                // This lease only keeps the lot's place in the queue. The one that it runs under comes with the grant.
                lot.lease_until = now + self.hear_lease(award.contract.lease);
                lot.want = if award.contract.waits { Want::Wait } else { Want::Queue };
            }
            batch.sync = true;
            lot.store(&mut batch.writes);
            let (origin, platforms) = (lot.origin(now), &self.estimator.platforms);
            let overruled = self.queue.overruling.bars(&origin, (tree, &lot.needs), platforms, now).map(String::from);
            self.queue.insert(lot);
            if let Some((why, lot)) = overruled.zip(self.queue.get_mut(id)) {
                lot.overrule(&why, now);
            }
        }
        self.queue.displace(award.rank(0), &award.needs, now);
        self.see(&award);
        self.confirming.push(award);
    }

    pub(super) fn confirm_all(&mut self, batch: &mut Batch, now: Duration) {
        for award in std::mem::take(&mut self.confirming) {
            let mut receipt = Receipt {
                epoch: award.contract.epoch,
                tick: Some(self.me.tick(now)),
                claims: true,
                ..Receipt::default()
            };
            let mut once = BTreeSet::new();
            for id in award.ids() {
                let Some(lot) = self.queue.get(id) else { continue };
                receipt.ready.extend(lot.ready.then_some(id.lot));
                once.extend(lot.once.iter().cloned());
                let locks = lot.needs.shared_locks.iter();
                receipt.locks.extend(locks.map(|name| SharedLock { lot: id.lot, name: name.clone() }));
                if lot.log.is_empty() && lot.want != Want::Release {
                    self.queue.changed.remove(&id);
                }
            }
            self.answer(&award, true, Receipt { once: once.into_iter().collect(), ..receipt }, batch);
        }
    }

    fn refuse(&mut self, award: &Pending, refusal: Refusal, cost: Option<f64>, batch: &mut Batch) {
        self.see(award);
        if cost.is_none() {
            self.note_refusal(&refusal, &award.needs);
        }
        let receipt = Receipt {
            epoch: award.contract.epoch,
            reason: clip(&refusal.reason),
            busy: refusal.is_busy(),
            full: refusal.kind == RefusalKind::Full,
            away: refusal.kind == RefusalKind::Away,
            cost,
            ..Receipt::default()
        };
        self.answer(award, false, receipt, batch);
    }

    fn answer(&self, award: &Pending, acceptance: bool, receipt: Receipt, batch: &mut Batch) {
        let confirmation = Confirmation {
            agent_uri: self.me.name.to_string(),
            requester_uri: award.requester.to_string(),
            acceptance,
            uuid: award.mission.to_string(),
            signature: Vec::new(),
            receipt: (award.contract.epoch > 0 || !acceptance).then_some(receipt),
        };
        let parties = (&self.me.name, &award.requester);
        award.route.answer(parties, award.contract.tied, Message::Confirmation(confirmation), batch);
    }

    fn see(&mut self, award: &Pending) {
        if self.seen.len() >= MAX_REQUESTERS {
            self.seen.clear();
        }
        let seen = self.seen.entry(award.requester.clone()).or_default();
        *seen = award.contract.epoch.max(*seen);
    }
}
