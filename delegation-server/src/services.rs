//! The services: JSON in, JSON out. They know nothing of the transport.

use agent_tk::tst::{MAX_BYTES, TaskType, document, nearest};
use agent_tk::{Agent, Delegation, Error, MissionRecord, MissionState, Name, Resolution, Uuid};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{json, value::RawValue};
use std::{collections::BTreeMap, pin::Pin};

/// Each service with the fields of its request.
pub(crate) const SERVICES: [(&str, &[&str]); 8] = [
    ("delegate", &["task_type", "task_description", "id", "wait", "dry_run"]),
    ("status", &["id", "offset", "limit"]),
    ("cancel", &["id"]),
    ("pause", &["id"]),
    ("resume", &["id"]),
    ("resolve", &["id", "outcome", "path"]),
    ("drain", &["agent", "resume"]),
    ("agents", &[]),
];

const DEFAULT_PAGE: usize = 50;

/// A reply on its way.
pub(crate) type Reply = Pin<Box<dyn Future<Output = Vec<u8>> + Send>>;

#[derive(Serialize)]
struct WithSuccess<T> {
    success: bool,
    #[serde(flatten)]
    body: T,
}

/// Hands a request to the agent now, so that requests keep their order, and returns its reply.
pub(crate) fn call(agent: &Agent, service: &str, payload: &[u8]) -> Reply {
    start(agent, service, payload).unwrap_or_else(|message| Box::pin(std::future::ready(refusal(&message))))
}

pub(crate) fn refusal(message: &str) -> Vec<u8> {
    write(false, json!({"message": message}))
}

/// A mission's event, or its record for a service that only looks at it.
pub(crate) fn event(record: &MissionRecord) -> Vec<u8> {
    write(!matches!(record.state, MissionState::Rejected | MissionState::Failed), record)
}

fn write(success: bool, body: impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&WithSuccess { success, body }).unwrap_or_default()
}

fn start(agent: &Agent, service: &str, payload: &[u8]) -> Result<Reply, String> {
    if payload.len() > MAX_BYTES {
        return Err("the request is larger than the limit of 4 MiB".into());
    }
    let text = document::text(payload).map_err(|invalid| format!("the request is {invalid}"))?;
    let request = Request::read(service, &text)?;
    let applied = |record| write(true, record);
    Ok(match service {
        "delegate" => return delegate(agent, &request),
        "status" => match request.optional::<String>("id")? {
            Some(id) => then(agent.status(&id), applied),
            None => {
                let (offset, limit) =
                    (request.optional("offset")?.unwrap_or(0), request.optional("limit")?.unwrap_or(DEFAULT_PAGE));
                then(agent.missions(offset, limit), |page| {
                    write(true, json!({"message": "", "missions": page.missions, "total": page.total}))
                })
            }
        },
        "cancel" => then(agent.cancel(&request.required::<String>("id")?), applied),
        "pause" => then(agent.pause(&request.required::<String>("id")?), applied),
        "resume" => then(agent.resume(&request.required::<String>("id")?), applied),
        "resolve" => {
            let word: Resolution =
                request.word("outcome")?.ok_or("`outcome` is missing; it is \"done\", \"retry\" or \"fail\"")?;
            then(
                agent.resolve(&request.required::<String>("id")?, word, request.optional::<String>("path")?.as_deref()),
                applied,
            )
        }
        "drain" => {
            let name: Name = request
                .required::<String>("agent")?
                .trim_start_matches('/')
                .parse()
                .map_err(|cause| format!("`agent`: {cause}"))?;
            then(agent.drain(name, !request.optional("resume")?.unwrap_or(false)), |message| {
                write(true, json!({"message": message}))
            })
        }
        _ => then(agent.agents(), |agents| write(true, json!({"message": "", "agents": agents}))),
    })
}

fn then<T>(
    answer: impl Future<Output = Result<T, Error>> + Send + 'static,
    write: impl FnOnce(T) -> Vec<u8> + Send + 'static,
) -> Reply {
    Box::pin(async move { answer.await.map_or_else(|error| refusal(&error.to_string()), write) })
}

#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Wait {
    Accepted,
    Finished,
}

fn delegate(agent: &Agent, request: &Request<'_>) -> Result<Reply, String> {
    let description = request.0.get("task_description").ok_or("`task_description` is missing")?.get();
    let quoted = description.starts_with('"').then(|| request.required::<String>("task_description")).transpose()?;
    let task = document::parse(quoted.as_deref().unwrap_or(description))
        .map_err(|invalid| format!("`task_description`: {invalid}"))?;
    let task_type =
        request.optional::<String>("task_type")?.map_or_else(|| Ok(TaskType::of(&task)), |name| name.parse())?;
    let (finished, dry_run) =
        (request.word("wait")? == Some(Wait::Finished), request.optional("dry_run")?.unwrap_or(false));
    let delegation = Delegation::read(task_type, task)
        .map_err(|invalid| invalid.to_string())?
        .until_finished(finished)
        .dry_run(dry_run);
    let delegation = request.optional::<Uuid>("id")?.into_iter().fold(delegation, Delegation::id);
    Ok(then(agent.submit(delegation), move |record| {
        write(
            if finished && !dry_run {
                record.state == MissionState::Succeeded
            } else {
                record.state != MissionState::Rejected
            },
            record,
        )
    }))
}

/// A request's fields, still unread. `null` counts as absent.
struct Request<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Request<'a> {
    fn read(service: &str, text: &'a str) -> Result<Self, String> {
        let known = SERVICES
            .iter()
            .find(|(name, _)| *name == service)
            .ok_or_else(|| format!("there is no service {service}"))?
            .1;
        let text = if text.trim().is_empty() { "{}" } else { text };
        let fields: BTreeMap<String, &RawValue> =
            serde_json::from_str(text).map_err(|cause| format!("the request is not a JSON object: {cause}"))?;
        let fields = fields
            .into_iter()
            .filter(|(_, value)| value.get() != "null")
            .map(|(key, value)| (key.to_lowercase().replace('-', "_"), value));
        let request = Self(fields.collect());
        // Other clients' own fields pass, but a slip such as `dryrun` must not start a robot.
        match request
            .0
            .keys()
            .filter(|key| !known.contains(&key.as_str()))
            .find_map(|key| Some((key, nearest(key, known.iter().copied())?)))
        {
            Some((key, near)) => Err(format!("unknown field `{key}`; did you mean `{near}`?")),
            None => Ok(request),
        }
    }

    fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, String> {
        self.0
            .get(name)
            .map(|value| serde_json::from_str(value.get()).map_err(|cause| complaint(name, &cause)))
            .transpose()
    }

    fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T, String> {
        self.optional(name)?.ok_or_else(|| format!("`{name}` is missing"))
    }

    /// One of an enum's words, in any letter case.
    fn word<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, String> {
        let read =
            |word: String| serde_json::from_value(word.to_lowercase().into()).map_err(|cause| complaint(name, &cause));
        self.optional(name)?.map(read).transpose()
    }
}

fn complaint(field: &str, cause: &serde_json::Error) -> String {
    let cause: String = cause.to_string().chars().take(200).collect();
    format!("`{field}`: {}", cause.split(" at line ").next().unwrap_or_default())
}
