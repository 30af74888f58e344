"""What a new run is refused for once its policy has loaded. A stored run or pin may go on."""

from collections.abc import Iterator

from galahad.config.settings import RunConfig
from galahad.experiment.probe import Occlusion, Probe
from galahad.run.loading import PolicyFacts


def refusals(config: RunConfig, facts: PolicyFacts, probe: Probe) -> Iterator[str]:
    """Each cause, with the line that mends it."""
    traits, record = facts.traits, facts.serving.record
    if record.get("server_queue", 0) is None:
        drains = config.swap.queue == "drain" and config.choices["swap"] != "none"
        if drains or config.env["chunk_size"] is not None:
            yield (
                f"{'swap.queue=drain' if drains else 'env.chunk_size'} needs the length of the "
                "server's own queue. Add policy.server_queue=N, with the server's chunk_size."
            )
    if cause := chunk_refusal(config, facts):
        yield cause
    for key, value in record.get("asks_for_env", {}).items():
        if config.env[key] != value and key not in config.env_overridden:
            own = "null" if config.env[key] is None else config.env[key]
            yield f"The server asks for env.{key}={value}. Add that, or else env.{key}={own}."
    if isinstance(probe, Occlusion) and traits.privileged and not traits.scripted:
        yield (
            "probe=occ would not blind this policy, which is told where objects are. Name the "
            "other probes that you want, as in probe=task,swap2."
        )


def chunk_refusal(config: RunConfig, facts: PolicyFacts) -> str | None:
    """Any contract but the default was chosen, and its chunk size with it."""
    own, used = facts.serving.chunk_size, config.env.get("chunk_size")
    is_chosen = config.choices["env"] != "libero" or "chunk_size" in config.env_overridden
    if is_chosen or facts.traits.scripted or own in (None, used):
        return None
    return (
        f"The policy declares chunks of {own}, but env=libero runs {used} actions of each. Add "
        f"env.chunk_size=null to run the policy's {own}, or env.chunk_size={used}."
    )
