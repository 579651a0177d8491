"""Use a NumPy simulator as a layer in PyTorch, through `torch.autograd.Function`.

`ad.vjp` returns what that class needs: the value, and a function for the backward pass. PyTorch's
own `gradcheck` tests the result, and its optimizer finds torques that stand a pendulum upright.
"""

import torch
from pendulum import swing

import adcompiler as ad


class Swing(torch.autograd.Function):
    @staticmethod
    def forward(ctx, *inputs):
        angles, ctx.pullback = ad.vjp(swing, *(x.numpy(force=True) for x in inputs))
        return torch.from_numpy(angles)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, d_angles):
        return tuple(map(torch.as_tensor, ctx.pullback(d_angles.numpy(force=True))))


def main():
    torques = torch.linspace(0.5, 1.0, 60, dtype=torch.float64, requires_grad=True)
    damping = torch.tensor(0.1, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(Swing.apply, (torques, damping))
    print("torch.autograd.gradcheck passes.")

    optimizer = torch.optim.LBFGS([torques], max_iter=200, line_search_fn="strong_wolfe")

    def cost():
        optimizer.zero_grad()
        miss = Swing.apply(torques, damping)[-10:] - torch.pi
        loss = miss.square().mean() + 1e-3 * torques.square().mean()
        loss.backward()
        return loss

    optimizer.step(cost)
    miss = abs(swing(torques.numpy(force=True), damping.item())[-10:] - torch.pi).max()
    print(f"In its last ten steps the pendulum is within {miss:.3f} rad of upright.")
    assert miss < 0.05


if __name__ == "__main__":
    main()
