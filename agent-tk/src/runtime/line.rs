//! Lets tasks that run side by side take one step in a fixed order.

use tokio::sync::oneshot::{self, error::TryRecvError};

/// Closes when the place ahead is left. One that is left before its turn hands on the one ahead of it.
struct Ahead(oneshot::Receiver<Ahead>);

/// Gives out places.
#[derive(Default)]
pub struct Line(Option<Ahead>);

/// A place in a line. Dropping it leaves the line.
pub struct Place {
    ahead: Option<Ahead>,
    own: Option<oneshot::Sender<Ahead>>,
}

impl Line {
    /// The last place.
    pub fn join(&mut self) -> Place {
        let (own, next) = oneshot::channel();
        Place { ahead: self.0.replace(Ahead(next)), own: Some(own) }
    }

    /// Whether every place has been left.
    pub fn is_empty(&mut self) -> bool {
        while let Some(last) = &mut self.0 {
            match last.0.try_recv() {
                Err(TryRecvError::Empty) => return false,
                left => self.0 = left.ok(),
            }
        }
        true
    }
}

impl Place {
    /// Completes once all the places ahead have been left.
    pub async fn reached(&mut self) {
        while let Some(ahead) = &mut self.ahead {
            self.ahead = (&mut ahead.0).await.ok();
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let _ = self.own.take().zip(self.ahead.take()).map(|(own, ahead)| own.send(ahead));
    }
}

#[test]
fn a_place_that_is_left_early_lets_nobody_pass() {
    let mut line = Line::default();
    let [first, second, mut third] = [(); 3].map(|()| line.join());
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    let mut is_reached = || std::pin::pin!(third.reached()).poll(&mut context).is_ready();
    drop(second);
    assert!(!is_reached());
    drop(first);
    assert!(is_reached() && !line.is_empty());
    drop(third);
    assert!(line.is_empty());
}
