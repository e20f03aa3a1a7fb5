"""Learners besides MaskablePPO: DQN and a recurrent PPO with masks, and the SAC of runs."""
