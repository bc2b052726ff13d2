//! Text from `encryptAES`, which looks random and is made from the chart's inputs.

use aws_lc_rs::cipher::{AES_256, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey};
use base64::prelude::*;

/// Whether two new renderings encrypt the same text with one of these keys, and `earlier` does not.
pub fn is_outdated([first, second]: &[String; 2], earlier: &str, keys: &[String]) -> bool {
    keys.iter().any(|key| {
        let plain = decrypt(key, first);
        plain.is_some() && plain == decrypt(key, second) && plain != decrypt(key, earlier)
    })
}

/// Sprig pads or cuts the key to 32 bytes, and puts the IV first.
fn decrypt(password: &str, text: &str) -> Option<Vec<u8>> {
    let mut key = password.as_bytes().to_vec();
    key.resize(32, 0);
    let key =
        PaddedBlockDecryptingKey::cbc_pkcs7(UnboundCipherKey::new(&AES_256, &key).ok()?).ok()?;
    let mut bytes = BASE64_STANDARD_NO_PAD
        .decode(text.trim_end_matches('='))
        .ok()?;
    let (iv, blocks) = bytes.split_first_chunk_mut::<16>()?;
    Some(
        key.decrypt(blocks, DecryptionContext::Iv128((*iv).into()))
            .ok()?
            .to_vec(),
    )
}
