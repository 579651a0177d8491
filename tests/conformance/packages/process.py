"""Pipes, heat exchangers and their measurement."""

import numpy as np


def case_fluids_pipeline_pumping():
    import fluids

    def power(diameter, flow, roughness, viscosity):
        speed = flow / (0.25 * np.pi * diameter**2)
        reynolds = fluids.Reynolds(V=speed, D=diameter, rho=998.0, mu=viscosity)
        friction = fluids.friction_factor(reynolds, eD=roughness / diameter)
        loss = fluids.K_from_f(friction, L=120.0, D=diameter) + fluids.entrance_sharp()
        loss += 4 * fluids.bend_rounded(diameter, angle=90.0, fd=friction, bend_diameters=5.0)
        tank = fluids.TANK(
            D=12 * diameter, L=5.0, sideA="ellipsoidal", sideA_a=0.2, sideB="conical", sideB_a=0.3
        )
        return flow * fluids.dP_from_K(loss, rho=998.0, V=speed) * tank.V_from_h(0.7)

    return dict(f=power, args=(0.1, 0.02, 4.5e-5, 1e-3))


def case_ht_exchanger_duty():
    import ht

    def duty(hot_flow, cold_flow, reynolds, area):
        inside = ht.Nu_conv_internal(Re=reynolds, Pr=4.3, eD=1e-4) * 0.63 / 0.02
        outside = ht.Nu_cylinder_Churchill_Bernstein(0.3 * reynolds, 6.1) * 0.6 / 0.025
        conductance = area / (1 / inside + 1 / outside)
        result = ht.effectiveness_NTU_method(
            hot_flow, cold_flow, 4180.0, 2100.0, subtype="S&T", Thi=360.0, Tci=290.0, UA=conductance
        )
        return result["Q"] / ht.LMTD(360.0, result["Tho"], 290.0, result["Tco"]) + result["Tco"]

    return dict(f=duty, args=(1.2, 3.1, 4e4, 2.5))


def case_uncertainties_error_budget():
    from uncertainties import ufloat, umath

    def spread(length, period, error):
        g = 4 * np.pi**2 * ufloat(length, error) / ufloat(period, 0.01) ** 2
        return umath.log(g).std_dev + g.nominal_value

    return dict(f=spread, args=(1.02, 2.03, 0.004))
