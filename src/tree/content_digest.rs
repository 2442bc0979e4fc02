//! Digests of file contents. They are cryptographic, so a patch cannot forge that of another tree.

use super::Tree;
use crate::base::{Map, Name};
use crate::cache::{Cache, compute_digest, get_metadata_stamp};
use rayon::prelude::*;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// A file that changed this recently could change again without a new timestamp.
const TIMESTAMP_RESOLUTION: Duration = Duration::from_secs(2);

pub(crate) type ContentDigest = [u8; 16];

/// The digest of one file, and the digest of its metadata if that identifies the content.
struct FileDigest {
    stamp: Option<u128>,
    content: ContentDigest,
}

pub(crate) fn digest_bytes(bytes: &[u8]) -> ContentDigest {
    let mut digest = ContentDigest::default();
    blake3::Hasher::new().update(bytes).finalize_xof().fill(&mut digest);
    digest
}

impl Tree {
    /// Returns a digest of the paths and contents of `files`, or `None` if one is unreadable or has
    /// changed on disk since the tree was listed. Under `label`, `cache` keeps the digest of each
    /// file, so that only files with new metadata are read.
    #[tracing::instrument(skip_all)]
    pub(crate) fn digest_contents(
        &self,
        files: &[Name],
        label: &str,
        cache: &Cache,
    ) -> Option<ContentDigest> {
        let key = (self.root(), label);
        let known: Map<u128, ContentDigest> = cache.load("digests", &key).unwrap_or_default();
        let digests: Vec<FileDigest> =
            files.par_iter().map(|file| self.digest_file(file, &known)).collect::<Option<_>>()?;
        let stamped = || digests.iter().filter_map(|digest| Some((digest.stamp?, digest.content)));
        if stamped().any(|(stamp, _)| !known.contains_key(&stamp)) {
            cache.store("digests", &key, &Map::from_iter(stamped()));
        }
        let mut listing = Vec::new();
        for (file, digest) in files.iter().zip(&digests) {
            listing.extend(file.as_bytes());
            listing.push(0);
            listing.extend(digest.content);
        }
        Some(digest_bytes(&listing))
    }

    fn digest_file(&self, file: &str, known: &Map<u128, ContentDigest>) -> Option<FileDigest> {
        if let Some(content) = self.overlay.get(file) {
            return Some(FileDigest { stamp: None, content: digest_bytes(content) });
        }
        let path = self.root.join(file);
        let metadata = path.metadata().ok()?;
        let change_time =
            UNIX_EPOCH + Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32);
        // A new hard link changes only the ctime, and no content.
        if change_time > self.listing_time && metadata.modified().ok()? > self.listing_time {
            return None;
        }
        let is_settled = change_time + TIMESTAMP_RESOLUTION < SystemTime::now();
        let stamp = is_settled.then(|| compute_digest(&(file, get_metadata_stamp(&metadata))));
        let content = match stamp.and_then(|stamp| known.get(&stamp)) {
            Some(&content) => content,
            None => digest_bytes(&std::fs::read(path).ok()?),
        };
        Some(FileDigest { stamp, content })
    }
}
