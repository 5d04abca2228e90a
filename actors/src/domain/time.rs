pub type Timestamp = chrono::DateTime<chrono::Utc>;
