//! Bedrock with AWS credentials, without the AWS SDK and its thirty crates.

mod keychain;
mod relay;
mod signature;

pub(super) use keychain::Keychain;
pub(super) use relay::Relay;
