"""The built-in agents by name. A class is imported only when it is asked for."""

DEFAULT_CLIP = "google/siglip-base-patch16-224"
DEFAULT_READER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"

SPEAKERS = {
    "human": "refgame_agents.speakers.controls:HumanSpeaker",
    "baseline": "refgame_agents.speakers.baseline:BaselineSpeaker",
    "self-aware": "refgame_agents.speakers.steered:SelfAwareSpeaker",
    "audience-aware": "refgame_agents.speakers.steered:AudienceAwareSpeaker",
    "listener-stop": "refgame_agents.speakers.steered:ListenerStopSpeaker",
    "noise": "refgame_agents.speakers.steered:NoiseSpeaker",
    "copy-previous": "refgame_agents.speakers.controls:CopyPreviousSpeaker",
    "lookup": "refgame_agents.speakers.lookup:LookupSpeaker",
    "rsa": "refgame_agents.speakers.rsa:RsaSpeaker",
    "rerank": "refgame_agents.speakers.rerank:RerankSpeaker",
    "ppo": "refgame_agents.speakers.ppo:PpoSpeaker",
    "guided": "refgame_agents.speakers.guided:GuidedSpeaker",
    "online": "refgame_agents.speakers.online:OnlineSpeaker",
    "convention": "refgame_agents.speakers.convention:ConventionSpeaker",
    "vlm": "refgame_agents.speakers.vlm:VlmSpeaker",
}

LISTENERS = {
    "domain": "refgame_agents.listeners.trained:DomainListener",
    "general": "refgame_agents.listeners.trained:GeneralListener",
    "contextual": "refgame_agents.listeners.contextual:ContextualListener",
    "rsa": "refgame_agents.listeners.rsa:RsaListener",
    "pretrained": "refgame_agents.listeners.pretrained:PretrainedListener",
    "pretrained-general": "refgame_agents.listeners.pretrained:GeneralPretrainedListener",
    "clip": "refgame_agents.listeners.clip:ClipListener",
    "clip-ensemble": "refgame_agents.listeners.clip_ensemble:ClipEnsembleListener",
    "lay": "refgame_agents.listeners.lay:LayListener",
    "corpus": "refgame_agents.listeners.corpus:CorpusListener",
    "adaptive": "refgame_agents.listeners.adaptive:AdaptiveListener",
    "vlm": "refgame_agents.listeners.vlm:VlmListener",
    "blind": "refgame_agents.listeners.blind:BlindListener",
    "elimination": "refgame_agents.listeners.adaptive:EliminationListener",
}

NEED_A_DOWNLOAD = ("vlm", "clip", "clip-ensemble", "lay", "pretrained", "pretrained-general")
"""Agents whose default model comes from the Hugging Face Hub."""
