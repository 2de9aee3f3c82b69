"""This advances time in layers, blend trees and the state machine."""
