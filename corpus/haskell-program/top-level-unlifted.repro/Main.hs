{-# LANGUAGE MagicHash #-}
module Main (main) where
import GHC.Exts
import Support
import Bytecode

main :: IO ()
main = do
  describe "Bytecode" witnessBytecode
  check calm (consume3 open2)
