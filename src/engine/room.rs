//! Bounds how much rendered YAML is held at once, over all clusters. Checking it takes some ten times as much memory.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

pub static ROOM: Room = Room::new(12 << 10);

/// What an addon is taken to render until one has.
const GUESS_IN_KIB: usize = 1 << 10;

/// Sizes are in KiB.
pub struct Room {
    capacity: usize,
    free: Semaphore,
    queue: Mutex<()>,
    /// Of an addon, in the latest renderings.
    mean_size: AtomicUsize,
}

pub struct Reservation<'a> {
    room: &'a Room,
    permit: SemaphorePermit<'a>,
    addons: usize,
}

impl Room {
    const fn new(capacity: usize) -> Self {
        Self {
            capacity,
            free: Semaphore::const_new(capacity),
            queue: Mutex::const_new(()),
            mean_size: AtomicUsize::new(GUESS_IN_KIB),
        }
    }

    /// Waits until there is room for what so many addons are likely to render.
    pub async fn reserve(&self, addons: usize) -> Result<Reservation<'_>> {
        let _turn = self.queue.lock().await;
        // Whoever fills the room now may yet correct the guess.
        drop(self.free.acquire().await?);
        Ok(Reservation {
            room: self,
            permit: self.take(addons * self.mean_size.load(Relaxed)).await?,
            addons,
        })
    }

    async fn take(&self, size: usize) -> Result<SemaphorePermit<'_>> {
        let size = size.min(self.capacity).try_into()?;
        Ok(self.free.acquire_many(size).await?)
    }
}

impl<'a> Reservation<'a> {
    /// Trades the guess for the true size.
    pub async fn resize(mut self, size: usize) -> Result<SemaphorePermit<'a>> {
        self.room
            .mean_size
            .store(size / self.addons.max(1), Relaxed);
        if let Some(enough) = self.permit.split(size.min(self.room.capacity)) {
            return Ok(enough);
        }
        // Two that held a part and waited for more could wait for each other.
        drop(self.permit);
        self.room.take(size).await
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::future::join_all;

    use super::*;

    /// The most clusters that held renderings at one time.
    async fn peak(sizes: &[usize]) -> usize {
        let room = Room::new(12 * GUESS_IN_KIB);
        let (inside, peak) = (Cell::new(0), Cell::new(0));
        let plan = async |size: &usize| {
            let reservation = room.reserve(12).await.unwrap();
            inside.set(inside.get() + 1);
            peak.set(peak.get().max(inside.get()));
            tokio::task::yield_now().await;
            let _held = reservation.resize(*size).await.unwrap();
            for _ in 0..10 {
                tokio::task::yield_now().await;
            }
            inside.set(inside.get() - 1);
        };
        join_all(sizes.iter().map(plan)).await;
        peak.get()
    }

    #[tokio::test]
    async fn large_clusters_wait_before_they_render_and_small_ones_do_not() {
        assert_eq!(peak(&[9000; 16]).await, 1);
        assert_eq!(peak(&[99_000; 16]).await, 1);
        assert_eq!(peak(&[24; 16]).await, 16);
    }

    #[tokio::test]
    async fn a_guess_that_was_too_low_stalls_nobody() {
        assert!(peak(&[24, 9000, 9000, 9000, 24]).await > 1);
    }
}
