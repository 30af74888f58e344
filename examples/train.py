"""Train a small torch model, and evaluate it in LIBERO every few steps, where it lives.

    python examples/train.py
    python examples/train.py steps=60 evaluate_every=20 'evaluation.task.names=[butter]'

The model learns to move the hand over the object that the sentence names. It is given the true
positions of objects, so that it trains in seconds; a real one would read `observation.image(...)`.
Watch `rerouted`, the share of episodes in which the hand turned to the newly named object.
"""

import hydra
import torch
import wandb
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

import galahad
from galahad.records.schema import PolicyTraits
from galahad.sim.observation import Observation


class Reacher(torch.nn.Module):
    traits = PolicyTraits(privileged=True, stateless=True)

    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(2, 32), torch.nn.Tanh(), torch.nn.Linear(32, 2)
        )

    def forward(self, offsets: torch.Tensor) -> torch.Tensor:
        """From (..., 2) metres between hand and object to (..., 2) motions in [-1, 1]."""
        return self.layers(10 * offsets).tanh()

    @torch.no_grad()
    def act(self, observation: Observation) -> torch.Tensor:
        named = next(
            thing
            for thing in observation.things.values()
            if thing.category != "basket"
            and thing.category.replace("_", " ") in observation.instruction
        )
        offset = torch.tensor(named.position - observation.robot.eef_pos)[:2].float()
        return torch.cat([self(offset), torch.tensor([0, 0, 0, 0, -1])])


@hydra.main(config_path=".", config_name="train", version_base="1.3")
def main(config: DictConfig) -> None:
    folder = HydraConfig.get().runtime.output_dir
    torch.manual_seed(config.seed)
    model = Reacher()
    optimizer = torch.optim.Adam(model.parameters(), lr=config.learning_rate)
    with (
        wandb.init(project="reacher", mode=config.wandb_mode, dir=folder) as run,
        galahad.Evaluator(config.evaluation, out=f"{folder}/evaluations", quiet=True) as evaluator,
    ):
        for step in range(config.steps + 1):
            if step % config.evaluate_every == 0:
                metrics = evaluator.run(model).metrics
                run.log({f"evaluation/{name}": value for name, value in metrics.items()}, step=step)
                print(f"step {step}: rerouted {metrics.get('rerouted')} of n={metrics['n']:.0f}")
            offsets = 0.2 * torch.randn(256, 2)
            loss = (model(offsets) - (10 * offsets).clamp(-1, 1)).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            run.log({"loss": loss.item()}, step=step)


if __name__ == "__main__":
    main()
