"""The risk systems. Each turns a nodule's descriptors and size into an `Assessment`."""

from engine.tirads.advice import Schedule, Thresholds
from engine.tirads.systems.acr import ACR, AI
from engine.tirads.systems.ata import ATA
from engine.tirads.systems.base import Assessment, Category, RiskSystem
from engine.tirads.systems.chinese import C
from engine.tirads.systems.eu import EU
from engine.tirads.systems.korean import K
from engine.tirads.systems.questions import NO, YES, Question

SYSTEMS = {system.key: system for system in (ACR, EU, K, ATA, C, AI)}

__all__ = ["ACR", "NO", "SYSTEMS", "YES", "Assessment", "Category", "Question", "RiskSystem", "Schedule", "Thresholds"]
